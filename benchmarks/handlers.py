"""The publish handler beside the peer's: AWS calls, warm CPU and cold start, measured in pairs."""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from uv import find_uv_bin

from benchmarks.harness import stack, verdict
from dibs.runtime.keys.signed import issue_token
from layers.core import build_layer

HERE = Path(__file__).parent
ROOT = HERE.parent
PUBLISH = "POST /v1/apps/{app}/deployments"
WARM_UP, PAIRS, COLD_PAIRS = 40, 200, 15


def build_layers(folder):
    """Each side sees only its own packages, as on Lambda."""
    build_layer.build_core(folder / "dibs")
    plain = folder / "plain"
    pins = [
        "--constraint",
        ROOT / "requirements.txt",
        "--requirement",
        ROOT / "layers/core/requirements.txt",
    ]
    install = [
        find_uv_bin(),
        "pip",
        "install",
        "--quiet",
        "--python",
        sys.executable,
        "--target",
        plain,
    ]
    subprocess.run([*install, *pins, "boto3", "pydantic"], check=True)
    shutil.copytree(
        ROOT / "layers/core/dibs", plain / "dibs", ignore=shutil.ignore_patterns("__pycache__")
    )
    shutil.copy(HERE / "peer.py", plain)
    build_layer.precompile(shutil.copytree(plain, folder / "precompiled"))
    build_layer.slim_botocore(
        shutil.copytree(folder / "precompiled", folder / "slimmed") / "botocore/data"
    )


@contextmanager
def function(layer, name=None, module="peer"):
    """One of the stack's functions, by name, or else one of this folder's modules."""
    path = [layer, ROOT / "functions" / name if name else HERE]
    environment = dict(os.environ)
    if not name and module == "peer":
        del environment["DIBS_TABLE"]  # It has a table of its own.
    with subprocess.Popen(
        [sys.executable, "-S", "-B", "-P", HERE / "runtime.py", "app" if name else module],
        env={**environment, "PYTHONPATH": os.pathsep.join(map(str, path))},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def invoke(event, status):
            print(json.dumps(event), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            assert answer["statusCode"] == status, answer
            return answer

        yield invoke


def work(dice, **more):
    return {"revision": dice.randbytes(20).hex(), "source": {"branch": "main"}, **more}


def measure_warm(aws, layers):
    """One app is republished again and again, so its row is as full as it ever gets."""
    dice, seen = random.Random(), defaultdict(list)
    dynamodb = aws.services.aws.client("dynamodb")
    with ExitStack() as running:
        publish, holder, alerts = (
            running.enter_context(function(layers / "dibs", name))
            for name in ("publish", "heartbeat", "alerts")
        )
        peer = running.enter_context(function(layers / "precompiled"))
        floor = running.enter_context(function(layers / "dibs", module="floor"))
        empty = running.enter_context(function(layers / "dibs", module="empty_route"))
        for number in range(WARM_UP + PAIRS):
            event = aws.event(PUBLISH, work(dice, slug="shop", sequence=number), app="shop")
            pair = {"won": publish(event, 201), "peer won": peer(event, 201)}
            pair["peer repeat"] = peer(event, 409)
            # Put the peer's record back as a loser of a real race finds it: still in progress.
            (record,) = dynamodb.scan(TableName="peer")["Items"]
            dynamodb.put_item(TableName="peer", Item={**record, "status": {"S": "INPROGRESS"}})
            pair |= {"lost": publish(event, 409), "peer lost": peer(event, 409)}
            dynamodb.delete_item(TableName="peer", Key={"id": record["id"]})

            pair |= {"floor": floor(event, 200), "empty route": empty(event, 409)}
            where = {"app": "shop", "id": json.loads(pair["won"]["body"])["id"]}
            token = issue_token(
                aws.keyring, pair["won"]["headers"]["location"], aws.services.clock.now()
            )
            report = {"status": "succeeded", "url": "https://shop.example.com"}
            pair["heartbeat"] = holder(
                aws.event(PUBLISH + "/{id}/heartbeat", {"phase": "x"}, token, **where), 200
            )
            holder(aws.event(PUBLISH + "/{id}/finish", report, token, **where), 200)
            pair["alert"] = alerts(
                aws.event("POST /v1/alerts", {"key": f"k{number}", "title": "x"}), 202
            )
            for name, answer in pair.items() if number >= WARM_UP else ():
                seen[name].append(answer)
    return seen


def measure_cold(aws, layers):
    dice, seconds = random.Random(), defaultdict(list)
    for _ in range(COLD_PAIRS):
        for name in ("dibs", "precompiled", "slimmed", "plain"):
            event = aws.event(PUBLISH, work(dice), app=dice.randbytes(4).hex())
            began = time.perf_counter()
            with function(layers / name, "publish" if name == "dibs" else None) as invoke:
                answer = invoke(event, 201)
                seconds[name].append(time.perf_counter() - began)
                seconds[f"{name} CPU"].append(answer["cpu_since_start"])
    return seconds


def main():
    with TemporaryDirectory() as folder, stack() as aws:
        build_layers(Path(folder))
        aws.services.aws.client("dynamodb").create_table(
            TableName="peer",
            BillingMode="PAY_PER_REQUEST",
            KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        )
        warm, cold = measure_warm(aws, Path(folder)), measure_cold(aws, Path(folder))
    times = cold | {name: [each["cpu"] for each in answers] for name, answers in warm.items()}
    # The 95th percentile, since a run that is slow enough meets a timed refresh of the silences.
    calls = {
        name: statistics.quantiles((len(each["calls"]) for each in answers), n=20)[-1]
        for name, answers in warm.items()
    }

    def compared(ours, theirs):
        ratio = statistics.median(a / b for a, b in zip(times[ours], times[theirs], strict=True))
        return ratio, " against ".join(
            f"{1000 * statistics.median(times[n]):.2f} ms" for n in (ours, theirs)
        )

    print(f"Python {sys.version.split()[0]}, {PAIRS} warm pairs, {COLD_PAIRS} cold pairs")
    for aside, ours, theirs in [
        ("One bare botocore call, against the peer's win", "floor", "peer won"),
        ("One bare botocore call, against the peer's loss", "floor", "peer lost"),
        ("A loss with no state and no rules, against that call", "empty route", "floor"),
        ("Warm CPU, lost, against one bare botocore call", "lost", "floor"),
        ("Warm CPU, lost, against the peer's loss", "lost", "peer lost"),
        ("Warm CPU, lost, if the peer's winner has returned", "lost", "peer repeat"),
        ("Cold start's CPU, both precompiled", "dibs CPU", "precompiled CPU"),
        ("Cold start, if the peer's botocore is slimmed too", "dibs", "slimmed"),
    ]:
        print("{:58}{:7.2f}  {}".format(aside, *compared(ours, theirs)))
    met = [
        verdict(
            f"AWS calls: {name}",
            calls[name],
            1,
            f"peer: {calls[theirs]:g}" if theirs in calls else "",
        )
        for name in ("won", "lost", "heartbeat", "alert")
        for theirs in [f"peer {name}"]
    ]
    for measure, ours, theirs, target in [
        ("Warm CPU, won", "won", "peer won", 0.5),
        ("Cold start, both precompiled", "dibs", "precompiled", 0.55),
        ("Cold start, the peer as `sam build` leaves it", "dibs", "plain", 0.33),
    ]:
        ratio, detail = compared(ours, theirs)
        met.append(verdict(measure, ratio, target, detail))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
