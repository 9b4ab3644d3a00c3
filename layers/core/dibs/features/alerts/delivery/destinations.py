"""Recognises a channel that has been renamed, by where it sends."""

from functools import cache
from hashlib import scrypt

from dibs.config.channels import Channel
from dibs.model.codec import encode

_ADDRESS_FIELDS = ("url", "secret", "routing_key", "topic_arn", "to")


def destination_of(channel: Channel, topic_arn: str) -> str:
    """A digest for the table. It is salted with the stack's topic, and slow, as a password's is."""
    address = [getattr(channel, name, None) for name in _ADDRESS_FIELDS]
    return _slow_digest(encode([channel.__struct_config__.tag, *address]), topic_arn)


@cache
def _slow_digest(address: bytes, salt: str) -> str:
    return scrypt(address, salt=salt.encode(), n=2**14, r=8, p=1, dklen=8).hex()
