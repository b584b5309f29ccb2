"""`nodelock run` under an interactive shell."""

import fcntl
import os
import select
import sys
import termios

import pytest

from harness import alive, state_of, text_of, until


class Terminal:
    def __init__(self, agent, command):
        self.fd, theirs = os.openpty()
        self.seen = ""
        self.process = agent.box.start(
            command, {"PS1": "ready> ", "TERM": "dumb", "NODELOCK_SOCKET": str(agent.socket),
                      "HISTFILE": "/dev/null"},
            stdin=theirs, stdout=theirs, stderr=theirs,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(theirs)

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, text):
        while text not in self.seen:
            assert select.select([self.fd], [], [], 60)[0], self.seen
            self.seen += os.read(self.fd, 4096).decode()
        self.seen = self.seen.partition(text)[2]


@pytest.fixture
def shell(agent):
    terminal = Terminal(agent, ["bash", "--norc", "-i"])
    terminal.expect("ready> ")
    return terminal


def test_ctrl_z_and_fg_work_and_the_hold_is_renewed_meanwhile(agent, shell):
    shell.type("nodelock run x --ttl 3s -- sh -c 'echo $$ >pid; read a; echo got-$a'\n")
    pid = int(text_of(agent.folder / "pid"))
    shell.type("\x1a")
    shell.expect("Stopped")
    until(lambda: state_of(pid) == "T")
    deadline = agent.holds("x")[0]["deadline_unix_ms"]
    until(lambda: agent.holds("x")[0]["deadline_unix_ms"] > deadline + 3000)
    shell.type("fg; echo code-$?\n")
    until(lambda: state_of(pid) != "T")
    shell.type("word\n")
    shell.expect("got-word")
    shell.expect("code-0")


def test_a_command_that_suspends_itself_gives_the_shell_back(shell):
    shell.type("nodelock run x -- sh -c 'kill -TSTP $$; exit 5'\n")
    shell.expect("Stopped")
    shell.type("fg; echo code-$?\n")
    shell.expect("code-5")


INTERRUPTED = """
import os, signal, sys
if sys.argv[1] == "apart":
    os.setpgid(0, 0)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGUSR1])
print("armed", flush=True)
signal.sigwait([signal.SIGINT])
# Relayed signals keep their order, so once this one is back a second INT would be here too.
nodelock = os.getpid()
while (stat := open(f"/proc/{nodelock}/stat").read().split())[1] != "(nodelock)":
    nodelock = int(stat[3])
os.kill(nodelock, signal.SIGUSR1)
signal.sigwait([signal.SIGUSR1])
sys.exit(40 + len(signal.sigpending()))
"""


@pytest.mark.parametrize("group", ["together", "apart"])
def test_ctrl_c_arrives_once(agent, shell, group):
    (agent.folder / "job.py").write_text(INTERRUPTED)
    shell.type(f"nodelock run x -- {sys.executable} job.py {group}; echo code-$?\n")
    shell.expect("armed")
    shell.type("\x03")
    shell.expect("code-40")


def test_a_hang_up_reaches_the_command_of_a_session_leader(agent):
    terminal = Terminal(agent, ["nodelock", "run", "x", "--", "sh", "-c",
                                "echo $$ >pid; exec sleep 600"])
    pid = int(text_of(agent.folder / "pid"))
    os.close(terminal.fd)
    assert terminal.process.wait(60) == -1
    assert not alive(pid)
    agent.cli("status", "x", code=66)
