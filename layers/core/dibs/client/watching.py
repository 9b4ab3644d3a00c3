"""When a waiter opens a socket, and what a hint on it means. No I/O.

dibs-watch.js has the same rule for JavaScript.
"""

import random

from dibs.client.steps import Call, Connect, Listen, NoAnswer, Pause, Timer

# A wait that is over within this many seconds pays for no socket.
_SHORT_WAIT = 1
# A waiter does not poll while it connects, so this is well below the silence that a lock allows.
_CONNECT_TIMEOUT = 3
_FIRST_BACKOFF, _LONGEST_BACKOFF = 2, 300
# A socket that has lasted this long was healthy, so the backoff starts again.
_HEALTHY = 60


class Watch:
    """One subject's socket. Without one, a pause is only a pause."""

    def __init__(self) -> None:
        self.url: str | None = None
        """From the last answer, since its ticket soon expires."""
        self._opened: Timer | None = None
        self._next_try, self._backoff = Timer(_SHORT_WAIT), _FIRST_BACKOFF

    @property
    def is_open(self) -> bool:
        return self._opened is not None

    def pause(self, seconds: float, wait_left: float) -> Call[bool]:
        """Wait for at most `seconds`. True if there is a reason to read before the time is up."""
        if self._opened:
            try:
                return bool((yield Listen(seconds)))
            except NoAnswer:
                if self._opened.elapsed > _HEALTHY:
                    self._backoff = _FIRST_BACKOFF
                self._back_off()
                return True  # A hint may have been lost with it.
        if self.url and self._next_try.left < seconds and wait_left > _SHORT_WAIT + seconds:
            yield Pause(self._next_try.left)
            try:
                yield Connect(self.url, min(_CONNECT_TIMEOUT, wait_left - seconds))
            except NoAnswer:
                self._back_off()
                return False
            self._opened = Timer()
            return True  # No hint tells of a change between the last read and now.
        yield Pause(seconds)
        return False

    def _back_off(self) -> None:
        self._opened = None
        self._next_try = Timer(random.uniform(self._backoff / 2, self._backoff))
        self._backoff = min(self._backoff * 4, _LONGEST_BACKOFF)
