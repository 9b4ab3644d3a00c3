"""Charges each customer for a window of hosting. Every replica may call this, at any time."""

import sqlite3

from dibs import Client

LOW_CREDIT = 10


def meter(dibs: Client, ledger: sqlite3.Connection) -> None:
    # Charging twice is worse than not charging, so this job is not declared idempotent.
    with dibs.run("usage-meter", every="2m") as turn:
        if turn.run is None:
            return
        with ledger:
            ledger.execute("UPDATE customers SET credits = credits - rate WHERE published")
        low = ledger.execute(
            "SELECT name, credits FROM customers WHERE published AND credits < ?", [LOW_CREDIT]
        )
        # Replicas win the job in turns, so the job's claim cannot keep this alert from repeating.
        for name, credits in low.fetchall():
            title = f"{name} has {credits} credits left and a published app"
            dibs.alert(f"credits/{name}", title, dedupe_for="24h")
