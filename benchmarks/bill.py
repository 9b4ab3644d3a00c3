"""List prices, and one model of function time for Dibs and the peer alike."""

from collections import Counter

# Dollars a million, in us-east-1 on arm64. A function's trigger reads the stream for nothing.
PRICES = {
    "requests": 1.00,
    "socket messages": 1.00,
    "socket minutes": 0.25,
    "invocations": 0.20,
    "GB-seconds": 13.3334,
    "write units": 0.625,
    "read units": 0.125,
    "queue calls": 0.50,
    "stream records": 0,
    "log bytes": 0.50 / 2**30 * 1e6,
}
# An invocation with one call to AWS takes the manual's 20 ms.
OWN_SECONDS, CALL_SECONDS = 0.015, 0.005
# A trip through API Gateway, which a hint's sender waits for too, and a socket's TCP and TLS.
GATEWAY_SECONDS, HANDSHAKE_SECONDS = 0.03, 0.1
# Lambda's START, END and REPORT lines.
PLATFORM_LOG_BYTES = 260
# A message is sent, received and deleted.
QUEUE_CALLS_PER_MESSAGE = 3


def function_seconds(calls, hints=0):
    """Hints are sent side by side."""
    return OWN_SECONDS + calls * CALL_SECONDS + (GATEWAY_SECONDS if hints else 0)


class Bill(Counter):
    def add_invocation(self, megabytes, seconds, log):
        self["invocations"] += 1
        self["GB-seconds"] += megabytes / 1024 * seconds
        self["log bytes"] += PLATFORM_LOG_BYTES + len(log.getvalue().encode())
        log.seek(0)
        log.truncate()

    @property
    def dollars_a_million(self):
        return sum(self[item] * price for item, price in PRICES.items())

    def __str__(self):
        return ", ".join(f"{round(self[item], 2):g} {item}" for item in PRICES)
