"""An action in place of the reboot, and the history, on one node."""

import json

from harness import crash, finish, needs_namespaces, text_of, until

pytestmark = needs_namespaces


def history(node, *words):
    return [json.loads(line) for line in node.run("history", "--json", *words).out.splitlines()]


def test_an_action_gets_the_hooks_and_leaves_the_sentinel_alone(node):
    node.action("restart", "nodelock status -q --socket ../agent.sock reboot")
    for stage in ["pre-reboot", "post-reboot", "healthy"]:
        node.hook(stage, stage, 'echo "[$NODELOCK_REBOOT_ACTION]" >>trail')
    node.run("request", "--action", "typo", code=77)
    node.run("request", "--action", "restart")
    node.once()
    assert node.trail() == ["pre-reboot", "[restart]", "restart", "post-reboot", "[restart]",
                            "healthy", "[restart]"]
    [attempt] = history(node)
    assert (attempt["outcome"], attempt["action"]) == ("done", "restart") and "uid" in attempt["by"]
    node.once()
    assert node.trail()[7:] == ["pre-reboot", "[]", "reboot"]


def test_an_action_outlasts_the_lock_ttl_and_a_pause(node):
    node.sentinel.unlink()
    node.action("slow", "echo >begun; until test -e go; do sleep 0.1; done")
    node.serve("--lock-ttl", "3s")
    waiting = node.spawn("request", "--action", "slow", "--wait", "10m")
    text_of(node.folder / "begun")
    assert node.json("pause", "1h")["too_late"]
    [hold] = node.agent.holds("reboot")
    until(lambda: node.agent.holds("reboot")[0]["deadline_unix_ms"]
          > hold["deadline_unix_ms"] + 3000)
    assert node.status()["state"] == "rebooting"
    (node.folder / "go").touch()
    assert "the work is done" in finish(waiting).out
    node.run("wait", "--wait", "10m")
    assert [line["order"] for line in history(node, "--orders")] == ["request", "pause"]


def test_an_interrupted_action_runs_again_only_when_it_is_requested_again(node):
    node.sentinel.unlink()
    node.action("slow", "echo >begun; until test -e go; do sleep 0.1; done")
    node.run("request", "--action", "slow")
    running = node.spawn("--once")
    text_of(node.folder / "begun")
    crash(running)
    (node.folder / "go").touch()
    assert node.status(code=80)["cause"] == "action"
    assert "was interrupted" in node.once(code=80)
    node.boot()
    node.once(code=80)
    assert node.trail() == ["slow"] and len(node.agent.holds("reboot")) == 1
    node.run("request", "--action", "slow")
    node.once()
    assert [line["outcome"] for line in history(node)] == ["failed", "done"]


def test_repeats_of_one_failure_are_one_line(node):
    node.once()
    node.boot()
    node.once()
    node.sentinel.touch()
    node.hook("pre-reboot", "drain", "exit 3")
    for _ in range(3):
        node.once("--min-interval", "0", code=80)
    assert [(line["outcome"], line["count"]) for line in history(node)] \
        == [("rebooted", 1), ("failed", 3)]
    assert "failed x3" in node.run("history").out and history(node, "--since", "1ms") == []
