"""Fits settings into a parameter of Parameter Store."""

import base64
import zlib

from dibs.model.codec import Invalid

_LARGEST_PARAMETER = 8_192


def pack(text: bytes) -> str:
    packed = base64.b64encode(zlib.compress(text, 9)).decode()
    if len(packed) > _LARGEST_PARAMETER:
        raise Invalid(
            "",
            f"is {len(packed):,} bytes when compressed, and Parameter Store holds "
            f"{_LARGEST_PARAMETER:,}; share secrets between entries, or remove some",
        )
    return packed


def unpack(packed: str) -> bytes:
    return zlib.decompress(base64.b64decode(packed))
