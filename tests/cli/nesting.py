"""A command under one `dibs`, or under one inside another."""

import os
import subprocess
import sys
from contextlib import suppress

from tests.support.live import eventually, finish_cli, is_running, start_cli, unique

DIBS = (sys.executable, "-m", "dibs")
# Once it is stopped, it cleans up for as many seconds as its argument says, and exits 0.
SCRIPT = """
import os, signal, sys, time

def note(name, text=""):
    with open(name, "a") as file:
        file.write(text)

signal.alarm(60)
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, lambda *_: note("stops", "x"))
note("pid", str(os.getpid()))
while not os.path.exists("stops"):
    if os.path.lexists("exit"):
        os._exit(int(os.readlink("exit")))
    time.sleep(0.002)
time.sleep(float(sys.argv[1]))
note("cleaned")
os._exit(0)
"""


class Work:
    """The app, the job and the lock all have one name."""

    def __init__(self, dibs, folder):
        self.dibs, self.client, self.folder = dibs, dibs.client, folder
        self.name, self.process = unique("work"), None

    def words(self, shape):
        """For a shape such as `publish --timeout=1s > lock`."""
        words = []
        for kind, *options in map(str.split, shape.split(">")):
            schedule = ["--cron=@yearly"] if kind == "run" else []
            words += [*DIBS, kind, self.name, *schedule, *options, "--"]
        return words[len(DIBS) :]

    def run(self, shape, *command):
        self.launch(shape, *command)
        return self.finish()

    def launch(self, shape, *command):
        self.kinds = [each.split()[0] for each in shape.split(">")]
        options = {"cwd": self.folder, "start_new_session": True}
        self.process = start_cli(self.dibs, *self.words(shape), *command, **options)

    def start(self, shape, cleanup=0):
        self.launch(shape, sys.executable, "-Sc", SCRIPT, cleanup)
        self.pid = int(eventually(lambda: self.read("pid")))

    def finish(self):
        return finish_cli(self.process)

    def close(self):
        if self.process and self.process.poll() is None:
            self.process.kill()
            self.finish()

    def read(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else None

    def exit(self, status):
        (self.folder / "exit").symlink_to(str(status))

    def cancel(self):
        self.client.cancel(self.name, self.client.app(self.name).building.id)

    def break_lock(self):
        self.client.break_hold(self.name, self.holders()[0].id)

    def holders(self):
        return self.client.lock_status(self.name).holders

    def processes(self):
        """Parents first."""
        listing = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid="], text=True)
        pairs = [tuple(map(int, line.split())) for line in listing.splitlines()]
        found = [self.process.pid]
        for each in found:
            found += [pid for pid, parent in pairs if parent == each]
        return found

    def signal_each(self, pids, number):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def attempt_of(self, kind):
        path = {"lock": "locks/{}/holds", "run": "jobs/{}/runs", "publish": "apps/{}/deployments"}
        return self.client.fetch(dict, "GET", f"/v1/{path[kind].format(self.name)}")["items"][0]

    def status_of(self, kind):
        return self.attempt_of(kind)["status"]

    def errors(self):
        return [self.attempt_of(kind)["error"] for kind in self.kinds]

    def statuses(self):
        """Of each claim, outermost first, once the command has ended."""
        assert not is_running(self.pid)
        return [self.status_of(kind) for kind in self.kinds]

    @property
    def has_cleaned_up(self):
        return self.read("cleaned") is not None
