"""The command line, the client and the page, against `dibs dev`, on small data and on far more."""

import compileall
import os
import resource
import statistics
import subprocess
import sys
from functools import partial
from itertools import count
from pathlib import Path
from smtplib import SMTP
from tempfile import TemporaryDirectory

from uv import find_uv_bin

from benchmarks.harness import median_ms, timed, verdict
from dibs.model.codec import decode
from dibs.tools.local.dev_process import replica
from dibs.tools.local.server import Outgoing, serving
from tests.support.browser import chromium, open_page
from tests.support.mail import compose
from tests.support.world import SECRET

ROOT = Path(__file__).parent.parent
SMALL, LARGE, ROUNDS = 5, 500, 7
# Each round runs them in this order, so a command can act on what an earlier one made.
COMMANDS = (
    "alert k{n} title",
    "run j{n} --every 1d -- true",
    "publish a{n} -- true",
    "redeploy a0 {deployment} -- true",
    "cancel b{n} {queued}",
    "freeze a{n} --reason sale",
    "unfreeze a{n}",
    "unpublish a{n}",
    "lock l{n} -- true",
    "unlock held{n}",
    "alerts",
    "alerts --show k{n}",
    "resolve k{n}",
    "status",
    "status --all",
    "status a0",
    "job list",
    "job show j{n}",
    "job runs j0",
    "job pause j{n}",
    "job resume j{n}",
    "job delete j{n}",
    "job run daily --again",
    "silence k{n} 1h",
    "silence",
    "channel test",
    "key create --scope read",
    "key list",
    "key revoke {key}",
    "inbox lease",
    "inbox wait {lease}",
    "inbox list {lease}",
    "inbox download {lease} {message}",
    "inbox release {lease}",
    "inbox doctor",
    "workspace missing",
    "config check /dev/null",
    "--help",
)
# Each link of the console, and something that it shows only once its data has come.
VIEWS = {
    "alerts": "main li",
    "alerts/k0": "main section",
    "apps": "main li",
    "apps/a0": "main li",
    "jobs": "main li",
    "jobs/j0": "main section",
    "checks": "main li",
    "checks/daily": "main section",
    "locks": "main li",
    "locks/l0": "main li",
    "mail": "main li",
}


def subjects(dibs, number):
    """What one round's commands act on."""
    client, post = dibs.client, partial(dibs.client.request, "POST")
    post(f"/v1/locks/held{number}/holds", {})
    for revision in ("first", "second"):
        body = {"built_by": "caller", "revision": revision, "queue": "all"}
        queued = decode(post(f"/v1/apps/b{number}/deployments", body).body, dict)
    lease = decode(post("/v1/inboxes/default/leases", {}).body, dict)
    with SMTP(dibs.smtp) as smtp:
        smtp.sendmail("shop@example.com", lease["address"], compose())
    message = client.request("GET", f"/v1/leases/{lease['id']}/message", query={"wait": 5})
    return {
        "n": number,
        "deployment": next(client.deployments("a0")).id,
        "queued": queued["id"],
        "key": decode(post("/v1/keys", {"scopes": ["read"]}).body, dict)["id"],
        "lease": lease["id"],
        "message": decode(message.body, dict)["id"],
    }


def run(dibs, *words):
    """The elapsed seconds and the CPU seconds of a program."""
    env = {**os.environ, "DIBS_URL": dibs.url, "DIBS_API_KEY": dibs.key}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    elapsed = timed(lambda: subprocess.run(words, env=env, check=True, capture_output=True))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return elapsed, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def install(folder):
    """The base install. Beside the tests' packages, httpx2 would import more than it does there."""
    python, uv = folder / "bin/python", find_uv_bin()
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    options = ["--quiet", "--compile-bytecode", "--constraint", ROOT / "requirements.txt"]
    subprocess.run([uv, "pip", "install", "--python", python, *options, ROOT], check=True)
    return python


def measure_commands(dibs, python, numbers):
    """For each, the medians in ms of what it takes over a bare `python`, started just before."""
    program, seen = python.with_name("dibs"), {each: [] for each in COMMANDS}
    for _ in range(ROUNDS):
        names = subjects(dibs, next(numbers))
        for command, pairs in seen.items():
            bare = run(dibs, python, "-c", "")
            ours = run(dibs, program, *command.format(**names).split())
            pairs.append([1000 * (a - b) for a, b in zip(ours, bare, strict=True)])
    return {
        f"dibs {command}{suffix}": statistics.median(pair[index] for pair in pairs)
        for command, pairs in seen.items()
        for index, suffix in enumerate(["", ", its own CPU"])
    }


def measure_others(dibs, browser):
    def show(link):
        with browser.new_context() as context:
            tab = open_page(context, f"{dibs.url}/#{link}", dibs.key)
            tab.locator(VIEWS[link]).first.wait_for()

    client = dibs.client
    return {
        "client.alert": median_ms(lambda: client.alert("again", "title")),
        "client.app": median_ms(lambda: client.app("a0")),
        "client.apps": median_ms(lambda: list(client.apps()), 5),
        **{f"#{link}, from a new window": median_ms(partial(show, link), 3) for link in VIEWS},
    }


def configuration(url):
    daily = {"every": "1d", "url": url, "secret": SECRET}
    return {"jobs": {"daily": daily}, "checks": {"daily": daily}}


def main():
    # An installed package has its bytecode, and a checkout may not.
    compileall.compile_dir(ROOT / "layers/core/dibs", quiet=1)
    numbers, results, starts = count(), [], []
    for _ in range(3):
        starting = replica()
        starts.append(timed(starting.__enter__))
        starting.__exit__(None, None, None)
    with (
        TemporaryDirectory() as folder,
        serving(lambda _request: Outgoing(200, b"", {})) as url,
        replica(configuration(url)) as dibs,
        chromium() as browser,
    ):
        python = install(Path(folder))
        for size in (SMALL, LARGE):
            client = dibs.client
            for number in (next(numbers) for _ in range(size)):
                client.alert(f"k{number}", "title")
                with client.build(f"a{number}"), client.run(f"j{number}", every="1d"):
                    pass
                with client.lock("l0"):
                    pass
            commands = measure_commands(dibs, python, numbers)
            client.request("POST", f"/v1/locks/shown{size}/holds", {})
            results.append(commands | measure_others(dibs, browser))
    small, large = results
    print(f"In ms, with {SMALL} and {LARGE} more of everything; for commands, over bare python")
    for name in small:
        print(f"  {name:56}{small[name]:7.0f}{large[name]:7.0f}")
    return verdict("dibs dev: seconds until it is ready", statistics.median(starts), 5)


if __name__ == "__main__":
    main()
