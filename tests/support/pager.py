"""Shorthand for alerting in a `World`."""

from tests.support.world import hook


def channel(name, **routing):
    return {"type": "webhook", **hook(name), **routing}


class Pager:
    def __init__(self, world):
        self.world = world

    def fire(self, key="db", severity="P2", on=None, **fields):
        body = {"key": key, "title": "Disk is full", "severity": severity, **fields}
        return self.world.post("/v1/alerts", body, on=on)

    def reason(self, *arguments, **fields):
        return self.fire(*arguments, **fields)["reason"]

    def resolve(self, key="db", on=None):
        return self.world.post("/v1/alerts", {"key": key, "status": "resolved"}, on=on)

    def ack(self, key="db", **fields):
        return self.world.post("/v1/alerts/ack", {"key": key, **fields})

    def silence(self, prefix, duration="1h", **fields):
        return self.world.post("/v1/silences", {"prefix": prefix, "duration": duration, **fields})

    def told(self, host="ops", key="db"):
        """What a channel has heard about a key, once the outbox is idle."""
        self.world.settle()
        return [
            each.data["severity"] if each.type == "alert.firing" else "resolved"
            for each in self.world.web.at(host)
            if each.data["key"] == key
        ]

    def view(self, key="db"):
        return self.world.get(f"/v1/alerts?prefix={key}")["items"][0]
