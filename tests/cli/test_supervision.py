"""What happens to a command's processes, under `dibs publish`, `dibs run` and `dibs lock`."""

import fcntl
import os
import pty
import shlex
import signal
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from dibs.cli import descendants, process_table
from tests.support.live import eventually, finish_cli, is_running, start_cli, unique

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, to adopt orphans")

# Each process holds a lock on `alive`, so that lock is free only when every one has ended.
FAMILY = """
import fcntl, os, signal, sys, time

alive = open("alive", "w")
fcntl.flock(alive, fcntl.LOCK_EX)
os.closerange(0, 3)
signal.alarm(40)

def hop():
    until = time.monotonic() + 20
    while time.monotonic() < until:
        time.sleep(0.003)
        if os.fork():
            os._exit(0)
        os.setsid()
    os._exit(0)

def start(kind):
    if child := os.fork():
        if kind == "daemon":
            os.waitpid(child, 0)
        return
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.setpgid(0, 0) if kind == "group" else os.setsid()
    if kind == "daemon" and os.fork():
        os._exit(0)
    with open(kind, "w") as file:
        file.write(str(os.getpid()))
    if kind == "stopped":
        os.kill(os.getpid(), signal.SIGSTOP)
    if kind == "forking":
        hop()
    time.sleep(40)
    os._exit(0)

for kind in sys.argv[1:]:
    start(kind)
signal.signal(signal.SIGTERM, lambda *_: (open("cleaned", "w"), os._exit(1)))
with open("command", "w") as file:
    file.write(str(os.getpid()))
while not os.path.lexists("exit"):
    time.sleep(0.02)
os._exit(int(os.readlink("exit")))
"""
KINDS = ("group", "session", "daemon", "stopped", "forking")


class Family:
    def __init__(self, folder):
        self.folder = folder
        (folder / "family.py").write_text(FAMILY)

    def command(self, *kinds):
        return [sys.executable, "family.py", *kinds]

    def start(self, dibs, *words, kinds=KINDS):
        process = start_cli(dibs, *words, "--", *self.command(*kinds), cwd=self.folder)
        for kind in ("command", *kinds):
            self.pid(kind)
        return process

    def pid(self, kind):
        file = self.folder / kind
        return int(eventually(lambda: file.exists() and file.read_text()))

    def exit(self, status):
        (self.folder / "exit").symlink_to(str(status))

    def has_ended(self):
        with open(self.folder / "alive") as alive, suppress(BlockingIOError):
            fcntl.flock(alive, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False


def ps(column, pid):
    return subprocess.check_output(["ps", "-o", f"{column}=", "-p", str(pid)], text=True).strip()


def is_paused(pid):
    return ps("stat", pid).startswith("T")


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster({"claims": {"heartbeat": "0.3s", "dead_after": "6s"}}, 1)[0]


@pytest.fixture
def name():
    return unique("name")


@pytest.fixture
def family(tmp_path):
    return Family(tmp_path)


@pytest.fixture
def terminal(dibs, tmp_path):
    """Types into an interactive shell."""
    keyboard, device = pty.openpty()
    with subprocess.Popen(
        ["sh", "-i"],
        stdin=device,
        stdout=device,
        stderr=device,
        cwd=tmp_path,
        env={**os.environ, "DIBS_URL": dibs.url, "DIBS_API_KEY": dibs.key},
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    ) as shell:
        yield lambda keys: os.write(keyboard, keys.encode())
        shell.kill()
    os.close(keyboard)
    os.close(device)


def test_a_cancel_ends_every_descendant_before_the_slot_is_freed(dibs, name, family):
    builder = family.start(dibs, "publish", name)
    dibs.client.cancel(name, dibs.client.app(name).building.id)
    eventually(lambda: not dibs.client.app(name).building)
    assert family.has_ended() and (family.folder / "cleaned").exists()
    assert finish_cli(builder).returncode != 0


def test_a_timeout_ends_every_descendant(dibs, name, family):
    runner = family.start(dibs, "run", name, "--cron", "@yearly", "--timeout", "1.5s")
    assert finish_cli(runner).returncode == 124 and family.has_ended()


def test_a_broken_lock_ends_every_descendant(dibs, name, family):
    holder = family.start(dibs, "lock", name)
    dibs.client.break_hold(name, dibs.client.lock_status(name).holders[0].id)
    assert finish_cli(holder).returncode == 75 and family.has_ended()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_every_descendant_ends_with_dibs(dibs, name, family, number):
    holder = family.start(dibs, "lock", name)
    holder.send_signal(number)
    finish_cli(holder)
    assert family.has_ended()


def test_a_child_that_dibs_inherited_is_left_alone(dibs, name, family):
    words = shlex.join([sys.executable, "-m", "dibs", "lock", name, "--", *family.command()])
    env = {**os.environ, "DIBS_URL": dibs.url, "DIBS_API_KEY": dibs.key}
    script = f"sleep 40 & echo $! > bystander; exec {words}"
    with subprocess.Popen(["sh", "-c", script], cwd=family.folder, env=env) as holder:
        family.pid("command")
        holder.terminate()
    assert family.has_ended() and is_running(family.pid("bystander"))
    os.kill(family.pid("bystander"), signal.SIGKILL)


@pytest.mark.parametrize(("status", "spared"), [(0, ["group", "daemon"]), (3, ["daemon"])])
def test_success_spares_leftovers_and_failure_only_daemons(dibs, name, family, status, spared):
    holder = family.start(dibs, "lock", name, kinds=["group", "daemon"])
    family.exit(status)
    assert finish_cli(holder).returncode == status
    left = [kind for kind in ("group", "daemon") if is_running(family.pid(kind))]
    for kind in left:
        os.kill(family.pid(kind), signal.SIGKILL)
    assert left == spared


def test_a_killed_guard_leaves_no_command_unguarded(dibs, name, family):
    holder = family.start(dibs, "lock", name, kinds=["group", "session"])
    guard = int(ps("ppid", family.pid("command")))
    os.kill(guard, signal.SIGKILL)
    assert "guard process was killed" in finish_cli(holder).stderr and family.has_ended()


def test_the_command_ends_when_dibs_and_its_guard_are_killed_together(dibs, name, family):
    holder = family.start(dibs, "lock", name, kinds=[])
    holder.send_signal(signal.SIGSTOP)
    os.kill(int(ps("ppid", family.pid("command"))), signal.SIGKILL)
    holder.kill()
    finish_cli(holder)
    eventually(family.has_ended, 5)


def test_ctrl_z_pauses_every_descendant_and_fg_continues_them(name, family, terminal):
    kinds = ["group", "session", "daemon"]
    words = [sys.executable, "-m", "dibs", "lock", name, "--", *family.command(*kinds)]
    terminal(shlex.join(words) + "\n")
    pids = [family.pid(kind) for kind in ("command", *kinds)]
    terminal("\x1a")
    eventually(lambda: all(map(is_paused, pids)), 5)
    terminal("fg; echo $? > status\n")
    eventually(lambda: not any(map(is_paused, pids)), 5)
    terminal("\x03")
    assert family.pid("status") == 130 and family.has_ended()


def test_a_paused_command_never_wakes_if_its_lock_was_broken(dibs, name, family):
    holder = family.start(dibs, "lock", name, kinds=["daemon"])
    holder.send_signal(signal.SIGSTOP)
    eventually(lambda: is_paused(family.pid("command")), 5)
    dibs.client.break_hold(name, dibs.client.lock_status(name).holders[0].id)
    holder.send_signal(signal.SIGCONT)
    assert finish_cli(holder).returncode == 75
    assert family.has_ended() and not (family.folder / "cleaned").exists()


@pytest.mark.slow
def test_a_paused_command_is_killed_before_the_next_holder_starts(dibs, name, family):
    holder = family.start(dibs, "lock", name)
    holder.send_signal(signal.SIGSTOP)
    try:
        with dibs.client.lock(name, wait="30s"):
            assert family.has_ended() and not (family.folder / "cleaned").exists()
    finally:
        holder.send_signal(signal.SIGCONT)
    assert finish_cli(holder).returncode == 75


def test_without_proc_or_adoption_all_but_a_daemon_are_found(family, monkeypatch):
    """As on macOS."""
    monkeypatch.setattr(descendants, "all_processes", process_table.from_ps)
    kinds = ["group", "session", "stopped", "daemon"]
    options = {"cwd": family.folder, "start_new_session": True}
    with subprocess.Popen(family.command(*kinds), **options) as command:
        *reachable, daemon = [family.pid(kind) for kind in ("command", *kinds)]
        found = descendants.Descendants(command.pid).send(signal.SIGKILL)
    os.kill(daemon, signal.SIGKILL)
    assert {each.pid for each in found} == set(reachable)
    eventually(family.has_ended, 5)
