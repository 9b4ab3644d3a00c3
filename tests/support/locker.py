"""The callers of one lock, over the API."""


class Locker:
    def __init__(self, world, name="migrate"):
        self.world, self.path = world, f"/v1/locks/{name}"

    def take(self, key=None, headers=None, **fields):
        return self.world.post(f"{self.path}/holds", fields, key=key, headers=headers)

    def poll(self, hold):
        return self._post(hold, "poll")

    def watch(self, hold):
        """Open a socket and read once, as a client does."""
        socket = self.world.sockets.open(hold.headers["dibs-watch"])
        self.read(hold)
        return socket

    def read(self, hold):
        return self._post(hold, "poll?watching=true")

    def heartbeat(self, hold, **news):
        return self._post(hold, "heartbeat", news)

    def finish(self, hold, status="succeeded"):
        return self._post(hold, "finish", {"status": status})

    def unlock(self, hold, key=None):
        return self.world.call("DELETE", f"{self.path}/holds/{hold['id']}", key=key)

    def statuses(self, *holds):
        found = self.world.get(f"{self.path}/holds")["items"]
        by_id = {each["id"]: each["status"] for each in found}
        return [by_id[each["id"]] for each in holds]

    @property
    def view(self):
        return self.world.get(self.path).json

    @property
    def holders(self):
        return [each["id"] for each in self.view["holders"]]

    @property
    def waiters(self):
        return [each["id"] for each in self.view["waiters"]]

    def _post(self, hold, action, body=None):
        return self.world.post(f"{self.path}/holds/{hold['id']}/{action}", body, key=hold["token"])
