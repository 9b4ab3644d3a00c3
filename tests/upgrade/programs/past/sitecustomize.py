"""Sets 0.2.0's clock back by MINUTES_AGO, so that no test waits for what takes minutes."""

import os
from datetime import datetime, timedelta
from types import SimpleNamespace

from dibs.system import web
from dibs.system.clock import Clock
from dibs.tools.local import triggers

ago = timedelta(minutes=int(os.environ["MINUTES_AGO"]))
true_now, send_webhook = Clock.now, web.send_webhook


class TrueClock(Clock):
    now = true_now


Clock.now = lambda clock: true_now(clock) - ago
triggers.datetime = SimpleNamespace(now=lambda zone: datetime.now(zone) - ago)
# A receiver refuses an old signature.
web.send_webhook = lambda _clock, *rest, **options: send_webhook(TrueClock(), *rest, **options)
