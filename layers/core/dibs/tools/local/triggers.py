"""What Lambda and EventBridge do: poll the stream and the queues, and fire the schedules."""

import json
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Self
from weakref import WeakSet

from botocore.exceptions import BotoCoreError, ClientError

from dibs.model.times import TO_THE_SECOND
from dibs.system.aws import Aws
from dibs.system.clock import Clock
from dibs.system.telemetry import log_fault
from dibs.tools.local.api import Invoke
from dibs.tools.local.concurrency import invoke_when_free
from dibs.tools.local.template import Template

_CHECKPOINT = "/dibs-dev/stream-checkpoint"
_STREAM_POLL = 0.05
# Shorter than on AWS, so that a killed runner's messages soon go to another.
_VISIBILITY_TIMEOUT = 30


class Triggers:
    def __init__(
        self, template: Template, aws: Aws, invoke: Invoke, tick: timedelta | None
    ) -> None:
        self._template, self._aws, self._invoke, self._tick = template, aws, invoke, tick
        self._stopped = threading.Event()
        self._threads: WeakSet[threading.Thread] = WeakSet()
        self._starting = threading.Lock()

    def __enter__(self) -> Self:
        kinds = {"DynamoDB": self._poll_stream, "SQS": self._poll_queue, "ScheduleV2": self._fire}
        for kind, run in kinds.items():
            for function, trigger in self._template.events(kind):
                work = partial(run, function, self._template.resolve(trigger))
                self._in_background(self._until_done, work)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()

    def drain(self, seconds: float = 3) -> None:
        """Stop, and finish the messages in hand, which other runners could not see for a while."""
        self._stopped.set()
        for _ in Clock().polls(seconds):
            with self._starting:
                if not any(thread.is_alive() for thread in self._threads):
                    return

    def _in_background(self, work: Callable[..., None], *arguments: object) -> None:
        thread = threading.Thread(target=work, args=arguments, daemon=True)
        with self._starting:
            self._threads.add(thread)
            thread.start()

    def _until_done(self, work: Callable[[], None]) -> None:
        while not self._stopped.is_set():
            with suppress(BotoCoreError, ClientError):  # The emulator may be away for a while.
                work()
                return
            self._stopped.wait(0.5)

    def _try(self, function: str, event: object, patience: float) -> Any:
        """The function's answer, or None if it raised or was throttled for `patience` seconds."""
        try:
            return invoke_when_free(self._invoke, function, event, patience)
        except Exception:
            if not self._stopped.is_set():
                log_fault("function failed", function=function)
            return None

    def _poll_stream(self, function: str, trigger: Any) -> None:
        streams, ssm = self._aws.client("dynamodbstreams"), self._aws.client("ssm")
        patterns = [json.loads(each["Pattern"]) for each in trigger["FilterCriteria"]["Filters"]]
        # Emulators have one shard. The checkpoint lets a restarted runner carry on.
        shard = streams.describe_stream(StreamArn=trigger["Stream"])["StreamDescription"]["Shards"][
            0
        ]
        saved = ssm.get_parameters(Names=[_CHECKPOINT])["Parameters"]
        start = {"ShardIteratorType": trigger["StartingPosition"]}
        if saved:
            start = {
                "ShardIteratorType": "AFTER_SEQUENCE_NUMBER",
                "SequenceNumber": saved[0]["Value"],
            }
        cursor = streams.get_shard_iterator(
            StreamArn=trigger["Stream"], ShardId=shard["ShardId"], **start
        )["ShardIterator"]
        while not self._stopped.is_set():
            page = streams.get_records(ShardIterator=cursor, Limit=trigger["BatchSize"])
            for each in page["Records"]:  # The SDK makes this a datetime, and Lambda does not.
                each["dynamodb"].pop("ApproximateCreationDateTime", None)
            if wanted := [r for r in page["Records"] if any(matches(p, r) for p in patterns)]:
                self._relay(function, wanted, trigger)
                last = page["Records"][-1]["dynamodb"]["SequenceNumber"]
                ssm.put_parameter(Name=_CHECKPOINT, Value=last, Type="String", Overwrite=True)
            cursor = page["NextShardIterator"]
            if not page["Records"]:
                self._stopped.wait(_STREAM_POLL)

    def _relay(self, function: str, records: list[Any], trigger: Any) -> None:
        failures, retries = 0, trigger["MaximumRetryAttempts"]
        while records and not self._stopped.is_set():
            answer = self._try(function, {"Records": records}, trigger["MaximumRecordAgeInSeconds"])
            if answer and not answer["batchItemFailures"]:
                return
            numbers = [each["dynamodb"]["SequenceNumber"] for each in records]
            failed = (
                numbers.index(answer["batchItemFailures"][0]["itemIdentifier"]) if answer else 0
            )
            failures = 1 if failed else failures + 1
            records = records[failed + (failures > retries) :]
            self._stopped.wait(0.5)

    def _poll_queue(self, function: str, trigger: Any) -> None:
        sqs, url = self._aws.client("sqs"), self._template.values[trigger["Queue"]]

        most = self._template.resolve(trigger["ScalingConfig"]["MaximumConcurrency"])
        free = threading.Semaphore(most)

        def next_batch() -> Any:
            received = sqs.receive_message(
                QueueUrl=url,
                MaxNumberOfMessages=trigger["BatchSize"],
                WaitTimeSeconds=1,
                VisibilityTimeout=_VISIBILITY_TIMEOUT,
                MessageSystemAttributeNames=["All"],
            )
            return received.get("Messages")

        def handle(batch: list[Any]) -> None:
            event = {"Records": [_sqs_record(each, trigger["Queue"]) for each in batch]}
            answer = self._try(function, event, _VISIBILITY_TIMEOUT)
            free.release()
            if not answer:
                return
            failed = {each["itemIdentifier"] for each in answer["batchItemFailures"]}
            for message in batch:
                if message["MessageId"] not in failed:
                    with suppress(BotoCoreError, ClientError):
                        sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])

        def start_batch() -> None:
            while not self._stopped.is_set():
                if batch := next_batch():
                    self._in_background(handle, batch)
                    return

        # The emulator's faults are handled in here, so that running batches stay counted.
        while free.acquire() and not self._stopped.is_set():
            self._until_done(start_batch)

    def _fire(self, function: str, trigger: Any) -> None:
        rate = re.fullmatch(r"rate\((\d+) minutes?\)", trigger["ScheduleExpression"])
        assert rate, "only rates in minutes are emulated"
        period = (self._tick or timedelta(minutes=int(rate[1]))).total_seconds()
        retries = dict(self._template.functions())[function]["EventInvokeConfig"]
        while not self._stopped.wait(period - time.time() % period):
            due = f"{datetime.now(UTC):{TO_THE_SECOND}}"
            event = trigger["Input"].replace("<aws.scheduler.scheduled-time>", due)
            self._try(function, json.loads(event), retries["MaximumEventAgeInSeconds"])


def _sqs_record(message: Any, queue_arn: str) -> dict[str, Any]:
    return {
        "messageId": message["MessageId"],
        "receiptHandle": message["ReceiptHandle"],
        "body": message["Body"],
        "attributes": message["Attributes"],
        "eventSource": "aws:sqs",
        "eventSourceARN": queue_arn,
    }


def matches(pattern: Any, value: Any) -> bool:
    """An event filter, as far as the template uses them: nested fields and lists of values."""
    if isinstance(pattern, list):
        return value in pattern
    return isinstance(value, dict) and all(matches(p, value.get(k)) for k, p in pattern.items())
