"""The lists that read an index entry for every name, with 100,000 names.

The emulator is too slow for so many, so the index's pages are made here and given to botocore as
DynamoDB's answers. The handler and its parsing are real. DynamoDB's own time is not in the figures.
"""

import json
import time
from types import SimpleNamespace

from botocore.awsrequest import AWSResponse

from benchmarks.harness import median_ms, stack
from benchmarks.routes import Driver

NAMES, SHARDS, STORED = 100_000, 4, 20
# Each request, and whether every alert fires. Jobs, checks and locks are listed as apps are.
CASES = (
    ("apps?limit=20", False),
    ("apps?limit=20&order=attention", False),
    ("apps?limit=20&search=name-00001", False),
    ("alerts?limit=20", False),
    ("alerts?limit=20&search=nowhere", False),
    ("alerts?limit=20", True),
)


def name(number):
    return f"name-{number:06}"


class Index:
    def __init__(self):
        self.all_fire, self.queries, self._pages = False, 0, {}

    def answer(self, request, **_):
        query = json.loads(request.body)
        index = query.get("IndexName")
        if not (index == "list" or (index == "firing" and self.all_fire)):
            return None
        self.queries += 1
        shard = query["ExpressionAttributeValues"][":0"]["S"]
        last = query.get("ExclusiveStartKey", {}).get("pk", {}).get("S")
        key = (index, shard, last, query["Limit"])
        if key not in self._pages:  # Made in the run that warms up, which is not timed.
            self._pages[key] = self._page(*key)
        return AWSResponse(request.url, 200, {}, SimpleNamespace(stream=lambda: [self._pages[key]]))

    def _page(self, index, shard, last, limit):
        kind, _, first = shard.partition("#")
        numbers = range(int(last[-6:]) + SHARDS if last else int(first), NAMES, SHARDS)
        fields = {"sk": {"S": "-"}, "list_shard": {"S": shard}}
        if index == "firing":
            now = time.time()
            fields |= {"until": {"N": f"{now + 3600}"}, "changed_at": {"N": f"{now}"}}
            fields |= {"severity": {"S": "P2"}}
        items = [{"pk": {"S": f"{kind}#{name(n)}"}, **fields} for n in numbers[:limit]]
        more = {"LastEvaluatedKey": items[-1]} if len(numbers) > limit else {}
        return json.dumps({"Items": items, **more}).encode()


def main():
    with stack() as aws:
        driver, index = Driver(aws), Index()
        for each in map(name, range(STORED)):
            driver.call("POST /v1/apps/{app}/deployments", {}, app=each)
            driver.call("POST /v1/alerts", {"key": each, "title": "Disk is full"})
        events = aws.services.aws.client("dynamodb").meta.events
        events.register("before-send.dynamodb.Query", index.answer)
        for request, index.all_fire in CASES:
            path, _, query = request.partition("?")

            def ask(path=path, query=query):
                index.queries = 0
                return driver.call(f"GET /v1/{path}", query=f"?{query}")

            total = ask().get("total")
            assert "attention" not in query or total == NAMES
            cpu = median_ms(ask, 3, time.process_time)
            case = request + (", all firing" if index.all_fire else "")
            print(f"{case:58}{cpu:7.0f} ms of CPU, {index.queries} queries of the large index")
    return True


if __name__ == "__main__":
    main()
