"""Shorthand for named keys and the event log in a `World`."""

from contextlib import contextmanager


class Team:
    def __init__(self, world):
        self.world = world

    def key(self, name, *scopes, by=None, **fields):
        body = {"name": name, "scopes": scopes or ["admin"], **fields}
        made = self.world.post("/v1/keys", body, key=by and by["key"])
        assert made.status == 201, made.text
        return made

    @contextmanager
    def acting_as(self, key):
        """Calls that name no key use this one."""
        usual, self.world.admin = self.world.admin, key["key"]
        yield
        self.world.admin = usual

    def revoke(self, key, query=""):
        return self.world.call("DELETE", f"/v1/keys/{key['id']}{query}")

    def dismiss(self, key, query=""):
        """Revoke it, and let that spread."""
        answer = self.revoke(key, query)
        assert answer.status == 200, answer.text
        self.world.settle()
        self.world.advance("1m")
        return answer

    def works(self, *keys):
        return [self.world.get("/v1/me", key=each["key"]).status == 200 for each in keys]

    def events(self, query="", key=None):
        """Oldest first, from every page."""
        self.world.settle()
        found, after = [], ""
        while after is not None:
            page = self.world.get(f"/v1/events?after={after}&{query}", key=key)
            found, after = found + page["items"], page["next"]
        return found[::-1]

    def log(self, search="", key=None):
        events = self.events(f"search={search}", key)
        return [(each["actor"], each["action"], each["subject"], each["reason"]) for each in events]
