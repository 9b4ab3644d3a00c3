"""`dibs key`, `dibs config check` and `dibs --version`."""

import json
from datetime import datetime, timedelta

import pytest

from dibs import __version__
from dibs.cli import main
from dibs.client import Client, DibsError
from dibs.tools.local.dev_process import as_toml
from tests.support.live import cli, eventually

WITH_VARIABLES = {
    "orchestrator": {"type": "webhook", "url": "${BASE}/builds", "secret": "whsec_${SIGNING}"},
    "watchdog": {"url": "https://ping.example.com:${PORT}/${TOKEN}"},
    "channels": {
        "pager": {"type": "pagerduty", "routing_key": "${PAGER}"},
        "topic": {"type": "sns", "topic_arn": "arn:aws:sns:eu-west-1:${ACCOUNT}:ops"},
        "mail": {"type": "email", "from": "${SENDER}", "to": ["${ON_CALL}"]},
    },
    "inboxes": {
        "imap": {"type": "imap"}
        | {name: f"${{IMAP_{name}}}" for name in ("host", "port", "user", "password", "address")}
    },
}


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster({}, 1)[0]


@pytest.fixture
def config(tmp_path, capsys):
    def config(command, text):
        (tmp_path / "dibs.toml").write_text(text)
        return main(["config", command, str(tmp_path / "dibs.toml")]), "".join(capsys.readouterr())

    return config


def test_a_named_key_is_listed_and_is_revoked_by_the_key_itself(dibs):
    made = json.loads(cli(dibs, "key", "create", "--scope=read", "--name=ci", "--json").stdout)
    revoked = cli(dibs, "key", "revoke", made["key"])
    assert (revoked.returncode, made["id"] in revoked.stdout) == (0, True)
    (line,) = [each for each in cli(dibs, "key", "list").stdout.splitlines() if made["id"] in each]
    assert line.split()[:4] == [made["id"], "ci", "revoked", "read"]


def test_a_whole_key_with_no_record_is_revoked_if_this_dibs_signed_it(dibs):
    key = dibs.client.create_key(["lock"], expires_in="15m").key
    forged = cli(dibs, "key", "revoke", key[:-8] + "A" * 8)
    assert (forged.returncode, "did not sign" in forged.stderr) == (1, True)
    for each in (key, dibs.client.create_key(["lock"], expires_in="15m").key):
        done = cli(dibs, "key", "revoke", each)
        assert (done.returncode, done.stderr, "stops working" in done.stdout) == (0, "", True)


def test_an_admin_key_for_some_apps_says_what_it_can_do(dibs):
    made = cli(dibs, "key", "create", "--scope=admin", "--app=acme-*")
    assert "limited to the apps acme-*. It touches nothing else" in made.stderr
    client = Client(dibs.url, made.stdout)
    with client.build("acme-shop"):
        pass
    assert client.freeze("acme-shop", "Sale").reason == "Sale"
    with pytest.raises(DibsError, match="limited to the apps"):
        client.create_key(["read"])


def test_a_narrow_key_is_listed_with_its_limits_and_its_creators_name(dibs):
    lead = {"DIBS_API_KEY": dibs.client.create_key(["admin"], name="lead").key}
    limits = ["--app=shop", "--job=a,b", "--lock=migrate", "--alert=db/*", "--inbox=default"]
    made = cli(dibs, "key", "create", "--scope=operate,inbox", "--name=narrow", *limits, env=lead)
    (line,) = [each for each in cli(dibs, "key", "list").stdout.splitlines() if "narrow" in each]
    assert "app shop; job a,b; lock migrate; alert db/*; inbox default  lead" in line
    with pytest.raises(DibsError, match="limited to"):
        Client(dibs.url, made.stdout).delete_job("c")


@pytest.mark.parametrize("expires_in", [None, "10m"], ids=["listed", "unlisted"])
def test_a_revocation_names_the_keys_that_live_on_and_how_to_end_them(dibs, expires_in):
    leaver = dibs.client.create_key(["admin"], name="leaver", expires_in=expires_in)
    child = Client(dibs.url, leaver.key).create_key(["read"], name="dashboard")
    said = cli(dibs, "key", "revoke", leaver.id, "--reason=Left").stdout
    assert all(each in said for each in ("unlisted keys", "asked to stop", "live on", child.id))
    assert "running ones go on, and queued ones will still begin" in said
    said = cli(dibs, *said.rpartition("run: dibs ")[2].split()).stdout
    assert "live on" not in said
    assert said.splitlines()[-1].split()[:3] == [child.id, "dashboard", "revoked"]
    assert eventually(lambda: list(dibs.client.events(search=f"key.revoke {leaver.id} Left")))


def test_revoking_an_expired_key_says_what_happens_to_its_work(dibs, monkeypatch, capsys):
    class Later(datetime):
        @classmethod
        def now(cls, tz=None):
            return super().now(tz) + timedelta(hours=3)

    key = dibs.client.create_key(["build"], expires_in="2h")
    monkeypatch.setattr("dibs.cli.keys.datetime", Later)
    monkeypatch.setattr("dibs.cli.keys.Client", lambda: dibs.client)
    assert main(["key", "revoke", key.id]) == 0
    said = capsys.readouterr().out
    assert "expired at" in said and "asked to stop" in said


def test_revoking_a_mistyped_id_fails_and_says_so(dibs):
    key_id = dibs.client.create_key(["read"]).id
    done = cli(dibs, "key", "revoke", key_id[:-1] + ("1" if key_id.endswith("0") else "0"))
    assert (done.returncode, "no record" in done.stderr) == (1, True)


@pytest.mark.parametrize("text", ["dibs_e30.e30.c2ln", "dibs_e30.W10.x", "dibs_half", "é.é.é", ""])
def test_what_may_be_a_damaged_key_is_not_sent_anywhere(text):
    with pytest.raises(DibsError, match="neither"):
        Client("http://127.0.0.1:1", "key", patience=0).revoke_key(text)


def test_a_check_needs_no_secrets_and_names_what_it_could_not_check(config):
    status, said = config("check", as_toml(WITH_VARIABLES))
    assert (status, "ACCOUNT, BASE, IMAP_address" in said) == (0, True), said


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("https://ping", "http://ping", "must use https"),
        ("https://ping", "ping", "must be a URL"),
        ("routing_key", "routing", "is not a known field"),
        ("arn:aws:sns", "arn:aws:sqs", "ARN of an SNS topic"),
        ('"pagerduty"', '"${KIND}"', "KIND is not set"),
    ],
)
def test_a_check_without_the_secrets_finds_every_other_mistake(config, old, new, message):
    status, said = config("check", as_toml(WITH_VARIABLES).replace(old, new))
    assert (status, message in said) == (2, True), said


def test_a_check_without_the_secrets_allows_for_their_size(config):
    jobs = {n: {"every": "1h", "url": f"${{U{n}}}", "secret": f"${{S{n}}}"} for n in range(200)}
    assert "compressed" in config("check", as_toml({"jobs": {f"j{n}": jobs[n] for n in jobs}}))[1]


def test_a_push_needs_the_secrets(config):
    status, said = config("push", as_toml(WITH_VARIABLES))
    assert (status, "needs the environment variable BASE" in said) == (2, True)


@pytest.mark.parametrize("command", ["check", "push"])
@pytest.mark.parametrize(
    "text",
    [
        '[watchdog]\nurl = "<redacted>"',
        '[watchdog]\nurl = "https://<your-host>/ping"',
        '[sandboxes]\ntype = "e2b"\napi_key = " <redacted>"',
    ],
)
def test_a_placeholder_is_refused(config, command, text):
    assert config(command, text)[0] == 2


def test_the_command_says_its_version():
    assert cli(None, "--version").stdout == f"dibs {__version__}\n"
