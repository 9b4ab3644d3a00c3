"""The calls to DynamoDB: PynamoDB's models and conditions, sent through the shared client.

PynamoDB's own `update` and `save` cannot return the row that refused a write.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from botocore.exceptions import ClientError
from pynamodb.expressions.condition import Condition

from dibs.store.expressions import Arguments, Statement, serialize
from dibs.store.rows import Item
from dibs.system.aws import Aws, error_code, reaching

_LARGEST_BATCH = 100


class DynamoDB:
    """Each write returns whether its condition held, and the item as it stands afterwards."""

    def __init__(self, aws: Aws, table_name: str) -> None:
        self._aws = aws
        self._table_name = table_name

    @cached_property
    def _client(self) -> Any:
        return self._aws.client("dynamodb")

    def get(self, key: Item) -> Item | None:
        with reaching("The table"):
            item: Item | None = self._call("get_item", Key=key, ConsistentRead=True).get("Item")
        return item

    def get_many(self, keys: Sequence[Item]) -> Iterator[Item]:
        """The items that exist, in no order."""
        for start in range(0, len(keys), _LARGEST_BATCH):
            batch = list(keys[start : start + _LARGEST_BATCH])
            wanted = {self._table_name: {"Keys": batch, "ConsistentRead": True}}
            while wanted:  # A call that can read nothing at all fails, so this always ends.
                with reaching("The table"):
                    answer = self._client.batch_get_item(RequestItems=wanted)
                yield from answer["Responses"].get(self._table_name, [])
                wanted = answer.get("UnprocessedKeys")

    def update(
        self, key: Item, statement: Statement, arguments: Arguments
    ) -> tuple[bool, Item | None]:
        request = statement.request(arguments)
        won, answer = self._write("update_item", Key=key, ReturnValues="ALL_NEW", **request)
        return won, answer.get("Attributes" if won else "Item")

    def put(self, item: Item, when: Condition | None) -> tuple[bool, Item | None]:
        won, answer = self._write("put_item", Item=item, **serialize(ConditionExpression=when))
        return won, item if won else answer.get("Item")

    def delete(self, key: Item, when: Condition | None) -> tuple[bool, Item | None]:
        won, answer = self._write("delete_item", Key=key, **serialize(ConditionExpression=when))
        return won, answer.get("Item")

    def query(
        self, index: str | None, where: Condition, *, backwards: bool, page_size: int
    ) -> Iterator[Item]:
        request = serialize(KeyConditionExpression=where)
        request |= {"IndexName": index} if index else {"ConsistentRead": True}
        while True:
            with reaching("The table"):
                page = self._call(
                    "query", ScanIndexForward=not backwards, Limit=page_size, **request
                )
            yield from page["Items"]
            if "LastEvaluatedKey" not in page:
                return
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def _write(self, operation: str, **request: Any) -> tuple[bool, Any]:
        if "ConditionExpression" in request:
            request["ReturnValuesOnConditionCheckFailure"] = "ALL_OLD"
        with reaching("The table"):
            try:
                return True, self._call(operation, **request)
            except ClientError as error:
                if error_code(error) != "ConditionalCheckFailedException":
                    raise
                return False, error.response

    def _call(self, operation: str, **request: Any) -> Any:
        call = getattr(self._client, operation)
        return call(TableName=self._table_name, **request)
