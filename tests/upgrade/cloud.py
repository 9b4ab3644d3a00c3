"""AWS as both versions see it: an emulator, behind a proxy that can hold work where it is."""

import json
import threading
from contextlib import contextmanager, suppress

import boto3
import urllib3
from botocore.exceptions import ClientError

from dibs.tools.local.server import Outgoing, serving
from tests.support.live import eventually

# Each is the start of the X-Amz-Target of some calls.
TABLE = "DynamoDB_"
STREAM = "DynamoDBStreams_20120810.GetRecords"
QUEUES = "AmazonSQS.ReceiveMessage"


class Cloud:
    def __init__(self, endpoint, pool):
        self.sqs = boto3.client("sqs", endpoint_url=endpoint)
        self.refused = ()
        self.stand_in = lambda _incoming: None
        """May answer for a service that the emulator lacks."""
        self._endpoint, self._pool = endpoint, pool
        self._receiving = set()
        self._received = []

    def __call__(self, incoming):
        target = incoming.headers.get("x-amz-target", "")
        if target.startswith(self.refused):
            return Outgoing(400, b'{"__type": "Unavailable"}')
        if target == QUEUES:
            return self._receive(incoming)
        return self.stand_in(incoming) or self._forward(incoming)

    def refuse(self, *targets):
        self.refused = targets
        if QUEUES in targets:
            eventually(lambda: not self._receiving)

    def expire_visibility(self):
        """Bring back each message that is in hand or postponed, as time would."""
        self.refuse(QUEUES)
        while self._received:
            queue, handle = self._received.pop()
            with suppress(ClientError):  # Most have been deleted.
                self.sqs.change_message_visibility(
                    QueueUrl=queue, ReceiptHandle=handle, VisibilityTimeout=0
                )

    def park(self, queue, dead_letters):
        """Move a queue's messages as SQS does once they have failed too often."""
        options = {"MaxNumberOfMessages": 10, "MessageSystemAttributeNames": ["MessageGroupId"]}
        while batch := self.sqs.receive_message(QueueUrl=queue, **options).get("Messages"):
            for message in batch:
                self.sqs.send_message(
                    QueueUrl=dead_letters,
                    MessageBody=message["Body"],
                    MessageGroupId=message["Attributes"]["MessageGroupId"],
                    MessageDeduplicationId=message["MessageId"],
                )
                self.sqs.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])

    def _receive(self, incoming):
        self._receiving.add(threading.get_ident())
        try:
            answer, queue = self._forward(incoming), json.loads(incoming.body)["QueueUrl"]
            messages = json.loads(answer.body).get("Messages", ())
            self._received += [(queue, each["ReceiptHandle"]) for each in messages]
            return answer
        finally:
            self._receiving.remove(threading.get_ident())

    def _forward(self, incoming):
        url, headers = self._endpoint + incoming.target, _unsized(incoming.headers)
        answer = self._pool.request(incoming.method, url, incoming.body, headers=headers)
        return Outgoing(answer.status, answer.data, _unsized(answer.headers))


@contextmanager
def cloud_before(endpoint):
    with urllib3.PoolManager(maxsize=32) as pool:
        cloud = Cloud(endpoint, pool)
        with serving(cloud) as cloud.url:
            yield cloud


def _unsized(headers):
    return {name: value for name, value in headers.items() if name.lower() != "content-length"}
