"""What dibs.toml may say under `[trust.*]`."""

import pytest

from dibs.config.reader import check_config, parse_config
from dibs.model.codec import Invalid
from dibs.tools.operate.reach import private_places

FIELDS = {"issuer": '"http://127.0.0.1:1"', "claims": "{sub = 'ci'}", "scopes": '["build"]'}


def toml(**changes):
    return "[trust.ci]\n" + "\n".join(f"{key} = {text}" for key, text in (FIELDS | changes).items())


@pytest.mark.parametrize(
    "claims",
    [
        "{}",
        "{ref = 'refs/heads/main'}",
        "{repository = 'acme/shop'}",
        "{job_project_id = 20}",
        "{sub = 'repo:acme*'}",
        "{repository_id = [1, '*']}",
        "{project_id = ' '}",
    ],
)
def test_a_rule_must_pin_an_owner(claims):
    with pytest.raises(Invalid, match=r"`trust\.ci\.claims` names no owner"):
        parse_config(toml(claims=claims), {})


@pytest.mark.parametrize(
    ("changes", "field", "advice"),
    [
        ({"scopes": '["admin"]'}, "scopes", "use `operate`"),
        ({"scopes": '["build", "lock"]', "apps": '["shop"]'}, "scopes", "names no lock"),
        ({"claims": "{sub = 'ci', ref = 'a/*/b'}"}, "claims.ref", "only at its end"),
        ({"claims": "{sub = 'ci', ref = 1.10}"}, "claims.ref", "must be text"),
        ({"claims": "{sub = []}"}, "claims.sub", "must be text"),
        ({"issuer": '"127.0.0.1"'}, "issuer", "must be a URL"),
        ({"issuer": '"http://127.0.0.1:1?a=b"'}, "issuer", "no login or query"),
        ({"jwks": '"keys.json"'}, "jwks", "JSON of a key set"),
        ({"jwks": """'{"keys": [{"kty": "oct", "k": "AA"}]}'"""}, "jwks", "secret key"),
    ],
)
def test_a_mistake_is_named(changes, field, advice):
    with pytest.raises(Invalid, match=advice) as raised:
        parse_config(toml(**changes), {})
    assert raised.value.field == f"trust.ci.{field}"


def test_a_rule_is_checked_without_its_variables(tmp_path):
    text = toml(issuer='"${ISSUER}"', jwks='"${JWKS}"', claims='{sub = "${SUB}"}')
    (tmp_path / "dibs.toml").write_text(text)
    assert check_config(tmp_path / "dibs.toml", {}).unset == ["ISSUER", "JWKS", "SUB"]


def test_a_stack_takes_a_private_issuer_only_with_its_keys():
    assert list(private_places(parse_config(toml(), {}))) == ["trust.ci.issuer"]
    assert not list(private_places(parse_config(toml(jwks="""'{"keys": [{}]}'"""), {})))
