"""No job is lost to the coordinator, and nothing keeps the coordinator from its own work."""

import shutil
import signal

from harness import BIN, alive, finish, needs_namespaces, text_of, until

pytestmark = needs_namespaces
SLOW = "echo $$ >begun; until test -e go; do sleep 0.1; done"


def test_jobs_that_have_queued_go_first_three_times(node, agent):
    def queue_job(number):
        return agent.spawn("run", "--shared", "--wait", "1h", "reboot", "sh", "-c",
                           f"echo >started{number}; read line", stdin=-1)

    node.flags = ["--lock-wait", "1h"]
    job = queue_job(0)
    text_of(agent.folder / "started0")
    coordinator = node.spawn("--once")
    for number in range(1, 5):
        agent.await_waiters("reboot", 1)
        earlier, job = job, queue_job(number)
        agent.await_waiters("reboot", 2)
        finish(earlier, input="\n")
        if number <= 3:
            text_of(agent.folder / f"started{number}")
    finish(coordinator)
    job.terminate()
    assert "nothing has run" in finish(job, -signal.SIGTERM).err and node.trail() == ["reboot"]


def test_a_halt_stops_reboots_but_not_the_jobs_of_a_healthy_node(node, agent):
    node.flags = ["--on-expiry", "halt", "--min-interval", "0"]
    node.once()
    node.end_hold()
    node.boot()
    agent.cli("run", "reboot", "true", code=81)
    node.once(code=None)
    agent.cli("run", "reboot", "true")
    node.sentinel.touch()
    node.once(code=81)
    node.run("resume")
    node.once()
    assert node.trail() == ["reboot", "reboot"]


def test_an_action_is_over_before_its_forced_lock_is_free(node, agent):
    node.action("slow", SLOW)
    node.run("request", "--action", "slow")
    running = node.spawn("--once")
    pid = int(text_of(node.folder / "begun"))
    agent.cli("release", "reboot", "--force")
    assert not alive(pid) and "lock was lost" in finish(running, 80).err


def test_a_service_that_is_told_to_stop_lets_its_action_finish(node):
    node.sentinel.unlink()
    node.action("upgrade", "kill $PPID; sleep 1; echo finished >>trail")
    service = node.serve()
    node.run("request", "--action", "upgrade")
    finish(service)
    node.once()
    assert node.trail() == ["upgrade", "finished"] and node.json("history")["outcome"] == "done"


def test_a_service_that_its_action_has_upgraded_starts_anew(node):
    node.sentinel.unlink()
    node.bin = node.folder
    shutil.copy(BIN / "nodelock-reboot", node.folder)
    node.action("upgrade", "cp nodelock-reboot new; mv new nodelock-reboot")
    service = node.serve()
    node.run("request", "--action", "upgrade", "--wait", "1m")
    while "checking every" not in (line := service.stderr.readline()):
        assert line


def test_the_reboot_command_has_the_hook_timeout(node):
    node.once("--command-timeout", "200ms", "--reboot-command", "sleep 1")


def test_a_log_that_nobody_reads_stops_no_timeout(node):
    node.hook("pre-reboot", "chatty", "yes")
    assert node.spawn("--once", "--hook-timeout", "1s").wait(60) == 80
    assert node.trail() == ["chatty", "undo"]


def test_a_removed_state_folder_admits_no_second_coordinator_and_hides_no_order(node):
    node.sentinel.unlink()
    node.serve()
    (node.folder / "state").rename(node.folder / "gone")
    node.once(code=75)
    node.run("request")
    until(lambda: node.trail() == ["reboot"])
