"""Deflates a claim's JSON, since each KB of its row is paid for again by every heartbeat."""

import zlib
from base64 import b64decode, b64encode

# Rows cannot be read without these very bytes. Deflate counts back from the end, so a new format
# may add to the start, as format 3 did with the first lines, and must change nothing else.
_DICTIONARY = (
    b'"starter":"declared","setbacks":{"reviewed_at":"windows":{"next":"Z","recent":[["'
    b'"started_by_dibs":false,"pinged":false}'
    b'"stopped_by":null,"host":"started_by_dibs":false,"key_id":null,"actor":null,"key_makers":[],'
    b'"cancel_requested":false,"reason":"doubt":"ended_by_timeout":true,"revision":"'
    b'"key_id":"key_06","actor":" in  (via trust.-ci)","key_makers":["trust.-ci@17"],"app":"'
    b'"terms":{"every":"cron":"* * *","tz":"idempotent":"retries":"grace":"catch_up":'
    b'"starter":"caller","tick","next_window":"windows":[["latest":{"job":"window_start":'
    b'"attempt":1,"fail_open":false,"by_hand":false,"retry_at":null,"seconds":"reason":null,'
    b'"missed","running",null,null],["alerting":"calm_since":"limit":"lock":"owner":"slot":'
    b'"held","waiting","queued","cancelled","failed","superseded_by":"cancel_requested":true,'
    b'"phase":null,"logs_url":null,"url":null,"error":null,"failing":true,"queue":[{"branch":"main",'
    b'"requested_by":"timeout":"expiries":{"recent":{"fingerprint":"at":"attempt":{"live":{'
    b'{"name":"fence":"holders":[{"id":"01","status":"building","built_by":"caller",'
    b'"ended":[{"id":"01","status":"succeeded","fence":"phase":"logs_url":"url":"https://.com",'
    b'"started_at":"20","heartbeat_at":"20","finished_at":"20:00.000000Z","app":"slug":"revision":'
    b'"source":{"sequence":"built_by":"orchestrator","version":"key_id":"key_000000000",'
    b'"created_at":"20'
)
_WITHOUT_HEADER = -13


def pack(json: bytes) -> str:
    packer = zlib.compressobj(wbits=_WITHOUT_HEADER, memLevel=5, zdict=_DICTIONARY)
    return b64encode(packer.compress(json) + packer.flush()).decode()


def unpack(text: str) -> bytes:
    try:
        return zlib.decompressobj(_WITHOUT_HEADER, _DICTIONARY).decompress(b64decode(text))
    except zlib.error as error:
        raise ValueError(str(error)) from None
