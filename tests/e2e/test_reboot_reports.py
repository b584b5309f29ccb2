"""What nodelock-reboot tells an admin and a monitor."""

import json
import time

from harness import ALICE, ROOT, FakeClock, as_user, needs_namespaces, needs_root, until

pytestmark = needs_namespaces


def metrics(node):
    text = node.run("metrics").out
    node.box.run(["promtool", "check", "metrics"], input=text)
    lines = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    return {name.removeprefix("nodelock_reboot_"): int(value) for name, value in lines}


def test_history_and_metrics_follow_a_failure_and_a_reboot(node):
    broken = node.hook("pre-reboot", "drain", "exit 3")
    node.run("request", "--reason", "new kernel")
    node.once(code=80)
    shown = metrics(node)
    assert shown['state{state="failed"}'] == shown["failures_total"] == 1
    assert abs(shown["needed_since_timestamp_seconds"] - node.sentinel.stat().st_mtime) < 2
    broken.unlink()
    node.once()
    node.boot()
    node.once()
    shown = metrics(node)
    assert shown['state{state="idle"}'] == 1 and "needed_since_timestamp_seconds" not in shown
    assert shown["last_reboot_timestamp_seconds"] >= shown["last_failure_timestamp_seconds"]

    failed, good = map(json.loads, node.run("history", "--json").out.splitlines())
    assert (failed["outcome"], failed["kernel_after"]) == ("failed", None)
    assert (good["outcome"], good["reason"]) == ("rebooted", "new kernel")
    assert good["kernel_before"] == good["kernel_after"] == node.box.run(["uname", "-r"]).out[:-1]
    assert failed["began_unix_ms"] <= failed["ended_unix_ms"] <= good["began_unix_ms"]
    assert "exited with 3" in node.run("history").out.splitlines()[1]


def test_the_history_keeps_the_last_100_attempts(node):
    node.hook("pre-reboot", "drain", "exit 3")
    node.once(code=80)
    file = node.folder / "state/state.json"
    state = json.loads(file.read_text())
    file.write_text(json.dumps(state | {"history": state["history"] * 100}))
    node.run("request", "--reason", "newest")
    node.once(code=80)
    lines = node.run("history", "--json").out.splitlines()
    assert len(lines) == 100 and "newest" in lines[-1]


def test_the_example_alert_rules(box):
    rules = ROOT / "tests/e2e/alerts_test.yml"
    assert "SUCCESS" in box.run(["promtool", "test", "rules", rules]).out


def test_status_says_whether_a_coordinator_runs(node):
    node.flags = ["--blocker", "echo a backup runs; false"]
    node.once(code=75)
    status = node.status(code=75)
    assert not status["coordinator"]["running"]
    assert (status["cause"], status["output"]) == ("blocker", "a backup runs")
    service = node.spawn()
    until(lambda: node.status(code=75)["coordinator"] == {"running": True, "pid": service.pid})


@needs_root
def test_a_user_is_never_told_that_no_reboot_is_needed_when_one_is(node):
    node.flags = ["--reboot-sentinel-command", "test $(id -u) = 0", "--blocker", "false"]
    assert "cannot tell" in node.run("status", code=80, prefix=as_user(ALICE)).out
    node.once(code=75)
    assert "sentinel command asks" in node.run("status", code=75, prefix=as_user(ALICE)).out


def test_jitter_is_steady_differs_between_nodes_and_stays_inside_the_window(node):
    midnight = time.time() // 86400 * 86400 + 86400
    clock = FakeClock(node.folder, midnight + 1 - time.time())
    node.env |= clock.env
    node.flags = ["--window", "00:00-20:00", "--jitter", "30d"]

    def start(state_dir):
        status = node.status("--state-dir", state_dir, code=None)
        return status["summary"][-14:-6] if status["cause"] == "jitter" else "00:00:00"

    starts = [start(f"state{i}") for i in range(5)]
    assert len(set(starts)) > 2 and max(starts) < "20:00:00" and start("state0") == starts[0]
    clock.step_to(midnight + 19 * 3600 - time.time())
    node.once()
    assert node.trail() == ["reboot"]
