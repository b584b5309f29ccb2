"""Real agents in temporary folders, and ways to watch them without guessing at times."""

import glob
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from wire import PATIENCE, Wire

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("NODELOCK_BIN", ROOT / "build/bin"))
SANITIZED = "NODELOCK_SANITIZED" in os.environ
ALICE, BOB = 61001, 61002
UNSHARE = ["unshare"] if os.geteuid() == 0 else ["unshare", "--map-root-user"]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acting as two users takes root")
needs_namespaces = pytest.mark.skipif(
    subprocess.run(UNSHARE + ["--mount", "--time", "true"], capture_output=True).returncode != 0,
    reason="this kernel gives us no mount and time namespaces")


def now():
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def until(condition, patience=PATIENCE):
    """Returns the first true value of condition()."""
    began = now()
    while not (value := condition()):
        waited = now() - began
        assert waited < patience, "the condition never came true"
        # Many conditions start a program, so a long wait must not ask without a break.
        time.sleep(min(0.005 + waited / 8, 0.25))
    return value


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def alive(pid):
    return state_of(pid) not in "ZX"


def text_of(path):
    """Waits for a whole line in the file."""
    return until(lambda: path.exists() and (text := path.read_text()).endswith("\n") and text)


def proc_field(pid, key):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key + ":"))


def in_boot(folder, boot_id, uptime=None):
    """A command prefix that shows another boot id, and perhaps a fresh uptime, to one process."""
    id_file = folder / f"boot-{boot_id}"
    if not id_file.exists():  # rewriting it would show a running process an empty id
        id_file.write_text(boot_id + "\n")
    clock = [] if uptime is None else ["--time", f"--boottime={uptime - int(now())}"]
    return UNSHARE + ["--mount", *clock, "sh", "-c",
                      'mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@"', id_file]


def as_user(uid):
    """A command prefix. The program goes by descriptor: its folder may be closed to that user."""
    return ["env", "LSAN_OPTIONS=detect_leaks=0",
            "sh", "-c", f"exec setpriv --reuid {uid} --regid {uid} --clear-groups "
            '/proc/self/fd/9 "$@" 9<"$0"']


class FakeClock:
    """A wall clock that can be stepped, for the processes that get `env`."""

    def __init__(self, folder, offset=0):
        self.file = folder / "faketime"
        self.step_to(offset)
        self.env = {"LD_PRELOAD": glob.glob("/usr/lib/*/faketime/libfaketime.so.1")[0],
                    "FAKETIME_TIMESTAMP_FILE": str(self.file), "FAKETIME_NO_CACHE": "1",
                    "FAKETIME_DONT_FAKE_MONOTONIC": "1"}

    def step_to(self, offset):
        draft = self.file.with_suffix(".new")
        draft.write_text(f"{int(offset):+d}\n")
        draft.replace(self.file)


class Sandbox:
    """A folder, and the processes that a test started, which end with it."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("NODELOCK_")}
        self.env["PATH"] = f"{BIN}:{self.env['PATH']}"
        self.env["TZ"] = "UTC"
        self.env["NODELOCK_SOCKET"] = str(folder / "nobody.sock")
        for sanitizer in ("ASAN", "UBSAN"):
            self.env[f"{sanitizer}_OPTIONS"] = f"log_path={folder}/sanitizer:allow_addr2line=1"
        # Or ASan reads the clock inside malloc. That starts libfaketime, which calls malloc, and
        # hangs if both ask for the same size: the length of the program's path decides.
        self.env["ASAN_OPTIONS"] += ":allocator_release_to_os_interval_ms=-1"

    def start(self, command, env=(), **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                   "stderr": subprocess.PIPE, "errors": "surrogateescape", "cwd": self.folder,
                   "start_new_session": True, **options}
        words = [word if isinstance(word, bytes) else str(word) for word in command]
        process = subprocess.Popen(words, env={**self.env, **dict(env)}, **options)
        self.processes.append(process)
        return process

    def run(self, command, code=0, input=None, patience=2 * PATIENCE, **options):
        if input is not None:
            options["stdin"] = subprocess.PIPE
        return finish(self.start(command, **options), code, input, patience)

    def simulate(self, *command):
        """A simulation takes minutes on a busy host."""
        return self.run(command, env={"TMPDIR": str(self.folder)}, patience=15 * PATIENCE).out

    def close(self):
        for process in reversed(self.processes):
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        assert [report.read_text() for report in self.folder.glob("sanitizer*")] == []


def finish(process, code=0, input=None, patience=2 * PATIENCE):
    """Waits for the process, and checks its exit code unless that is None."""
    process.out, process.err = process.communicate(input, timeout=patience)
    assert code in (None, process.returncode), (process.returncode, process.out, process.err)
    return process


def crash(process):
    """Kills the process, and waits until it is gone. Until then it may still hold its files."""
    process.kill()
    process.wait()


class Agent:
    """A nodelockd, and the CLI pointed at it."""

    fleet = False
    shortest_ttl = "1ms"
    agent_bin = client_bin = BIN

    def __init__(self, box, name="agent"):
        self.box = box
        self.folder = box.folder
        self.socket = self.folder / f"{name}.sock"
        self.db = self.folder / f"{name}.db"
        self.log_file = self.folder / f"{name}.log"
        self.flags = []
        self.env = {}
        self.prefix = []
        self.process = None

    def command(self):
        return [*self.prefix, self.agent_bin / "nodelockd", "--socket", self.socket,
                "--db", self.db, "--socket-mode", "0666", "--config", "/dev/null", *self.flags]

    def start(self, *flags):
        self.flags += flags
        starts = self.log().count("ready on")
        with open(self.log_file, "a") as log:
            self.process = self.box.start(self.command(), self.env, stdout=log, stderr=log)
        until(lambda: self.log().count("ready on") > starts or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        return self

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log()

    def kill(self):
        crash(self.process)

    def restart(self, *flags):
        self.kill()
        self.start(*flags)

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        until(lambda: state_of(self.process.pid) == "T")

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    def wire(self, uid=None):
        if uid is None:
            return Wire(self.socket)
        os.seteuid(uid)
        try:
            return Wire(self.socket)
        finally:
            os.seteuid(0)

    def call(self, method, **params):
        with self.wire() as wire:
            return wire.call(method, **params)

    def spawn(self, *words, uid=None, env=(), **options):
        program = [self.client_bin / "nodelock"]
        if uid is not None:
            program = as_user(uid) + program
        return self.box.start([*program, *words],
                              {"NODELOCK_SOCKET": str(self.socket), **dict(env)}, **options)

    def cli(self, *words, code=0, input=None, **options):
        if input is not None:
            options["stdin"] = subprocess.PIPE
        return finish(self.spawn(*words, **options), code, input)

    def json(self, *words, **options):
        return json.loads(self.cli("--json", *words, **options).out)

    def lines(self, *words):
        return [json.loads(line) for line in self.cli("--json", *words).out.splitlines()]

    def acquire(self, *words, **options):
        return int(self.cli("acquire", *words, **options).out)

    def status(self, name):
        with self.wire() as wire:
            wire.send("status", name=name)
            return wire.receive()[3] or {"holds": [], "waiters": []}

    def holds(self, name):
        return self.status(name)["holds"]

    def await_waiters(self, name, count):
        until(lambda: len(self.status(name)["waiters"]) == count)

    def kinds(self, name):
        return [event["kind"] for event in self.lines("history", name)]
