"""DynamoDB, SQS and Parameter Store in memory, fast enough for thousands of histories.

The table evaluates PynamoDB's expression objects. tests/store holds it to the same behaviour
as moto and ministack.
"""

import operator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from io import BytesIO

from pynamodb.expressions import condition as c
from pynamodb.expressions import operand as o
from pynamodb.expressions import update as u

from dibs.model.codec import encode
from dibs.model.problems import StoreUnreachable
from dibs.store.expressions import Parameter
from dibs.system.clock import Clock

_COMPARE = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SORT_KEYS = {"due": "due_at", "list": "pk", "firing": "until"}


class FakeClock(Clock):
    def __init__(self):
        self.time = datetime(2027, 1, 4, 12, 0, 30, tzinfo=UTC)

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += timedelta(milliseconds=max(1, round(seconds * 1000)))

    def concurrently(self, work, items):
        return list(map(work, items))

    def within(self, seconds, work):
        return work()


def _copy(value):
    if isinstance(value, dict):
        return {key: _copy(each) for key, each in value.items()}
    return [_copy(each) for each in value] if isinstance(value, list) else value


def _steps(path, arguments):
    for segment in path.path:
        name, *indexes = segment.replace("]", "").split("[")
        yield "M", arguments[name] if name[0] == "$" else name
        yield from (("L", int(index)) for index in indexes)


def _walk(item, steps):
    node = {"M": item}
    try:
        for kind, step in steps:
            node = node[kind][step]
    except (KeyError, IndexError):
        return None
    return node


def _value(operand, item, arguments):
    if isinstance(operand, o.Path):
        return _walk(item, _steps(operand, arguments))
    if isinstance(operand, o.Value):
        (given,) = operand.value.values()
        return given.typed(arguments) if isinstance(given, Parameter) else operand.value
    first, second = (_value(each, item, arguments) for each in operand.values)
    if isinstance(operand, o._IfNotExists):
        return first or second
    if isinstance(operand, o._ListAppend):
        return {"L": first["L"] + second["L"]}
    assert isinstance(operand, o._Increment)
    return {"N": str(Decimal(first["N"]) + Decimal(second["N"]))}


def _plain(typed):
    ((kind, value),) = typed.items()
    return Decimal(value) if kind == "N" else value


def holds(condition, item, arguments=None):
    if condition is None:
        return True
    if isinstance(condition, c.And | c.Or):
        combine = all if isinstance(condition, c.And) else any
        return combine(holds(each, item, arguments) for each in condition.values)
    if isinstance(condition, c.Not):
        return not holds(condition.values[0], item, arguments)
    subject, *others = (_value(each, item, arguments) for each in condition.values)
    if isinstance(condition, c.Exists | c.NotExists):
        return (subject is None) == isinstance(condition, c.NotExists)
    if condition.operator == "<>":
        return subject is None or _plain(subject) != _plain(others[0])
    if subject is None or None in others:
        return False
    subject, others = _plain(subject), [_plain(each) for each in others]
    if isinstance(condition, c.Contains):
        return others[0] in subject or {"S": others[0]} in list(subject)
    if isinstance(condition, c.BeginsWith):
        return subject.startswith(others[0])
    if isinstance(condition, c.Between):
        return others[0] <= subject <= others[1]
    if isinstance(condition, c.In):
        return subject in others
    return _COMPARE[condition.operator](subject, others[0])


def _updated(old, actions, arguments):
    new = _copy(old)
    for action in actions:
        *parents, (kind, last) = _steps(action.values[0], arguments)
        holder = _walk(new, parents)[kind]
        if isinstance(action, u.RemoveAction):
            holder.pop(last, None)
            continue
        value = _copy(_value(action.values[1], old, arguments))
        if isinstance(action, u.AddAction) and last in holder:
            if "N" in value:
                value = {"N": str(Decimal(holder[last]["N"]) + Decimal(value["N"]))}
            else:
                value = {"SS": sorted({*holder[last]["SS"], *value["SS"]})}
        holder[last] = value
    return new


def _key(item):
    return item["pk"]["S"], item["sk"]["S"]


class MemoryTable:
    """Stands in for `dibs.store.dynamodb.DynamoDB`. Stored items are never changed in place."""

    def __init__(self):
        self.items = {}

    def get(self, key):
        return self.items.get(_key(key))

    def get_many(self, keys):
        return filter(None, map(self.get, keys))

    def update(self, key, statement, arguments):
        def change(old):
            return _updated(old or key, statement.actions, arguments)

        return self._write(key, statement.when, change, arguments)

    def put(self, item, when):
        return self._write(item, when, lambda _old: _copy(item))

    def delete(self, key, when):
        return self._write(key, when, lambda _old: None)

    def query(self, index, where, *, backwards, page_size):
        if index is None:
            return self._partition(where, backwards)
        entries = (item for item in self.items.values() if _SORT_KEYS[index] in item)
        found = [item for item in entries if holds(where, item)]
        return iter(sorted(found, key=lambda i: _plain(i[_SORT_KEYS[index]]), reverse=backwards))

    def _partition(self, where, backwards):
        """It narrows by key before it evaluates `where`, which is slow for a long backlog."""
        same_name, part = where.values if isinstance(where, c.And) else (where, None)
        name = _plain(same_name.values[1].value)
        keys = [key for key in self.items if key[0] == name]
        if isinstance(part, c.Between):
            lowest, highest = (_plain(each.value) for each in part.values[1:])
            keys = [key for key in keys if lowest <= key[1] <= highest]
        items = [self.items[key] for key in sorted(keys, reverse=backwards)]
        return (item for item in items if holds(where, item))

    def _write(self, key, when, change, arguments=None):
        old = self.get(key)
        if not holds(when, old or {}, arguments):
            return False, old
        if new := change(old):
            assert len(encode(new)) < 400_000, "DynamoDB would refuse an item this large"
            self.items[_key(key)] = new
        else:
            self.items.pop(_key(key), None)
        return True, new


@dataclass(eq=False)
class Queued:
    effect: object
    body: str
    visible_at: datetime
    attempts: int = 0
    first_tried_at: datetime | None = None


class MemoryQueues:
    """FIFO within a group, with SQS's five minutes of deduplication."""

    def __init__(self, clock):
        self.clock = clock
        self.messages = []
        self.down = False
        self._sent_at = {}

    def send(self, effect):
        if self.down:
            raise StoreUnreachable("The queue did not answer")
        now, identity = self.clock.now(), (effect.lane, effect.group, effect.id)
        if identity not in self._sent_at or now - self._sent_at[identity] > timedelta(minutes=5):
            self._sent_at[identity] = now
            self.messages.append(Queued(effect, encode(effect).decode(), now))

    def postpone(self, _effect, message, seconds):
        message.visible_at = self.clock.now() + timedelta(seconds=seconds)

    def of(self, tag):
        return [each for each in self.messages if each.effect.tag() == tag]

    def receivable(self):
        heads = {}
        for message in self.messages:
            heads.setdefault((message.effect.lane, message.effect.group), message)
        return [message for message in heads.values() if message.visible_at <= self.clock.now()]

    def receive(self, message):
        message.attempts += 1
        message.first_tried_at = message.first_tried_at or self.clock.now()
        message.visible_at = self.clock.now() + timedelta(seconds=180)


class MemoryParameters:
    def __init__(self):
        self.values = {}

    def get_parameters(self, Names, WithDecryption):
        return {
            "Parameters": [{"Name": n, "Value": self.values[n]} for n in Names if n in self.values]
        }

    def put_parameter(self, Name, Value, **_):
        self.values[Name] = Value


class MemoryBucket:
    def __init__(self):
        self.objects = {}

    def put_object(self, Bucket, Key, Body):
        self.objects[Key] = Body

    def get_object(self, Bucket, Key):
        return {"Body": BytesIO(self.objects[Key])}


class MemoryTopics:
    def __init__(self):
        self.published = []
        self.subscriptions = ["arn:aws:sns:us-east-1:000000000000:dibs:operator"]

    def list_subscriptions_by_topic(self, TopicArn, NextToken="0"):
        """In pages of one."""
        end = int(NextToken) + 1
        page = [{"SubscriptionArn": each} for each in self.subscriptions[end - 1 : end]]
        return {"Subscriptions": page} | (
            {"NextToken": str(end)} if self.subscriptions[end:] else {}
        )

    def publish(self, **message):
        self.published.append(message)
        return {"MessageId": str(len(self.published))}
