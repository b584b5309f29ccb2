"""A name that is a path also takes flock's lock on that file."""

import fcntl
import signal

import pytest

from harness import ALICE, UNSHARE, as_user, finish, needs_namespaces, needs_root, until
from test_run import gate


@pytest.fixture
def path(box):
    (box.folder / "file").touch()
    return box.folder / "file"


@pytest.mark.parametrize("ours, theirs, code", [
    ([], "-x", 1), ([], "-s", 1), (["-s"], "-x", 1), (["-s"], "-s", 0),
    (["--slots", "2"], "-x", 1), (["--slots", "2"], "-s", 0)])
def test_flock_and_run_exclude_each_other(agent, path, ours, theirs, code):
    agent.cli("run", path, *ours, "flock", "-n", theirs, path, "true", code=code)
    agent.box.run(["flock", theirs, path, "nodelock", "--socket", agent.socket, "run", path, *ours,
                   "true"], 75 if code else 0)
    assert agent.lines("list") == []


def test_the_wait_covers_the_file_and_the_hold_is_renewed_meanwhile(agent, path):
    with open(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert "flock" in agent.cli("run", path, "-w", "200ms", "true", code=75).err
        stopped = agent.spawn("run", path, "-w", "forever", "true")
        until(lambda: agent.holds(str(path)))
        stopped.terminate()
        finish(stopped, -signal.SIGTERM)
        run = agent.spawn("run", path, "-w", "forever", "--ttl", "4s", "echo", "ran")
        first = until(lambda: agent.holds(str(path)))[0]["deadline_unix_ms"]
        until(lambda: agent.holds(str(path))[0]["deadline_unix_ms"] > first)
    assert finish(run).out == "ran\n"


def test_two_spellings_of_one_file_exclude_each_other(agent, path):
    link = agent.folder / "link"
    link.symlink_to(path)
    run = gate(agent, "--also", link, name=path)
    agent.cli("run", f"{agent.folder}//./file", "true", code=75)
    finish(run)
    agent.cli("run", link, "true")


def test_work_that_is_left_keeps_the_file_and_a_cooldown_does_not(agent, path):
    agent.cli("run", path, "sh", "-c", "sleep 600 >&- 2>&- &")
    agent.box.run(["flock", "-n", path, "true"], 1)
    agent.cli("release", path, "--force")
    agent.cli("run", path, "--cooldown", "1h", "true")
    agent.box.run(["flock", "-n", path, "true"])


@pytest.mark.parametrize("name, made", [
    ("{}/new.lock", ["new.lock"]), ("{}/new", []), ("new.lock", []), ("{}/new/x.lock", [])])
def test_only_a_lock_file_is_created(agent, name, made):
    agent.cli("run", name.format(agent.folder), "true")
    assert [path.name for path in agent.folder.glob("new*")] == made


@needs_namespaces
def test_any_name_in_run_lock_is_created(agent):
    script = "mount -t tmpfs none /run && mkdir /run/lock && ln -s /run/lock link && " \
             "nodelock run /run/lock/a nodelock run $PWD/link/b ls /run/lock"
    assert agent.box.run([*UNSHARE, "--mount", "sh", "-c", script],
                         env={"NODELOCK_SOCKET": str(agent.socket)}).out == "a\nb\n"


def test_a_folder_is_locked_but_not_in_a_fleet(either):
    either.cli("run", either.folder, "flock", "-n", either.folder, "true",
               code=0 if either.fleet else 1)


@needs_root
def test_a_file_that_cannot_be_locked_starts_nothing(agent, path):
    path.chmod(0o600)
    assert agent.cli("run", path, "echo", "ran", uid=ALICE, code=77).out == ""
    assert agent.lines("list") == []


@needs_root
def test_e_0_tells_root_of_an_ordinary_user_who_has_the_lock(agent, path):
    agent.acquire("x", uid=ALICE)
    assert f"uid {ALICE}" in agent.cli("run", "-E", "0", "x", "true").err
    assert agent.cli("run", "-E", "0", "x", "true", uid=ALICE).err == ""
    flock = agent.box.start([*as_user(ALICE), "/usr/bin/flock", path, "sh", "-c", "echo; cat"],
                            stdin=-1)
    flock.stdout.readline()
    assert f"uid {ALICE}" in agent.cli("run", "-E", "0", path, "true").err
