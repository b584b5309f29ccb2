"""The config file and the time zone change while the coordinator runs."""

import shutil
import signal
import time

import pytest

from harness import FakeClock, finish, needs_namespaces, now, text_of, until

pytestmark = needs_namespaces


def next_line_with(service, words):
    while words not in (line := service.stderr.readline()):
        assert line
    return line


@pytest.mark.parametrize("how", ["empty", "missing"])
def test_an_empty_or_missing_file_counts_only_after_hup(node, how):
    node.configure("blocker = false\n")
    service = node.serve("--period", "50ms")
    node.config.write_text("") if how == "empty" else node.config.unlink()
    next_line_with(service, "is empty or missing")
    assert node.trail() == [] and node.status(code=75)["cause"] == "blocker"
    node.config.write_text("")
    service.send_signal(signal.SIGHUP)
    until(lambda: node.trail() == ["reboot"])


def test_a_half_written_file_does_not_make_a_node_healthy(node, agent):
    node.configure("health-check = echo >>checks; test -e first\n")
    node.once()
    node.boot()
    node.spawn()
    text_of(node.folder / "checks")
    with open(node.config, "w") as file:
        print("health-check = true", file=file, flush=True)
        (node.folder / "first").touch()
        checks = text_of(node.folder / "checks")
        until(lambda: text_of(node.folder / "checks") != checks)
        print("health-check = echo >second; false", file=file)
    text_of(node.folder / "second")
    assert len(agent.holds("reboot")) == 1


def test_a_hook_that_rewrites_the_file_runs_once_and_the_attempt_waits(node):
    node.configure("period = 1h\n")
    node.hook("pre-reboot", "manage", 'echo "# $$" >>reboot.conf; echo >pid; sleep 0.5')
    began = now()
    node.once()
    assert node.trail() == ["manage", "reboot"] and now() - began >= 5


def test_an_edit_neither_restarts_a_hook_nor_its_timeout(node):
    node.configure("hook-timeout = 8s\n")
    node.hook("pre-reboot", "manage", 'echo "jitter = 1ms" >>reboot.conf; exec sleep 600')
    assert "timed out" in node.once(code=80)
    assert node.trail() == ["manage", "undo"]


def test_the_service_follows_the_hosts_time_zone(node):
    zone = node.folder / "localtime"
    shutil.copy("/usr/share/zoneinfo/Etc/UTC", zone)
    node.env |= FakeClock(node.folder, -time.time() % 86400 + 1800).env | {"TZ": f":{zone}"}
    node.flags = ["--time-zone", "Local", "--window", "00:00-02:00"]
    node.sentinel.unlink()
    service = node.serve()
    shutil.copy("/usr/share/zoneinfo/Asia/Tokyo", zone)
    node.run("window", code=75)
    node.run("request")
    assert "+09:00" in next_line_with(service, "outside the window")
    service.terminate()
    finish(service)
    assert node.trail() == []


@pytest.mark.parametrize("value, code", [
    ('[ "$(echo false)" ]', 0), ('[ "`echo false`" ]', 0), ('[\t"$UNSET"\t]', 75),
    ('[ "false" ]', 75), ('["$(echo false)"]', 75), ('[ "$(echo true)", "true" ]', 0)])
def test_one_item_with_a_dollar_between_spaced_brackets_is_a_shell_test(node, value, code):
    node.configure(f"blocker = {value}\n")
    node.status(code=code)


def test_a_lock_ttl_that_is_raised_during_the_hooks_is_not_renewed_away(node, agent):
    node.configure("lock-ttl = 10s\n")
    node.hook("pre-reboot", "raise", "echo 'lock-ttl = 1h' >reboot.conf; touch drained")
    running = node.spawn("--once", "--blocker", "[ ! -e drained ] || "
                         "{ echo >waits; until [ -e go ]; do sleep 0.05; done; }")
    text_of(node.folder / "waits")
    [before] = agent.holds("reboot")
    until(lambda: agent.holds("reboot")[0]["deadline_unix_ms"] != before["deadline_unix_ms"])
    (node.folder / "go").touch()
    finish(running)
    assert agent.holds("reboot")[0]["remaining_ms"] > 50 * 60_000


def test_an_empty_file_at_the_start_leaves_the_last_good_settings(node):
    node.configure("blocker = false\n")
    node.once(code=75)
    node.configure("")
    for _ in range(2):
        assert "is empty or missing" in node.once(code=75)


def test_a_file_that_is_being_written_at_the_start_is_waited_for(node):
    node.configure("")
    with open(node.config, "w") as file:
        print("period = 1h", file=file, flush=True)
        running = node.spawn("--once")
        until(lambda: "poll" in open(f"/proc/{running.pid}/wchan").read() or node.trail())
        print("blocker = false", file=file)
    finish(running, 75)


@pytest.mark.parametrize("zone, line, code", [
    ("America/Los_Angeles", "window = 00:00-24:00", 78),
    ("Europe/London", "freeze = 2020-01-01", 78),
    ("America/Los_Angeles", "window = 00:00-24:00\ntime-zone = UTC", 0),
    ("America/Los_Angeles", "reboot-days = su..sa", 0), ("Etc/UTC", "window = 00:00-24:00", 0)])
def test_a_host_that_is_not_on_utc_has_to_name_the_zone(node, zone, line, code):
    node.env["TZ"] = zone
    node.configure(line)
    assert ("'time-zone = Local'" in node.once(code=code)) == bool(code)
    node.run("check", code=code)


@pytest.mark.parametrize("text, named", [
    ("window = 2nd Tue 10-11pm", "am or pm"), ("window = 10pm-11", "am or pm"),
    ("window = second last Fri 01:00 1h", "comma"), ("window = Sat after Tue 01:00 1h", "not like"),
    ("freeze = 2020-01-01\n" * 1001, "more than 1000")], ids=range(5))
def test_a_window_in_doubt_is_refused(node, text, named):
    node.configure(text)
    assert named in node.once(code=78)


def test_a_window_may_follow_another_day(node):
    found = node.run("window", "--window", "Sat after 2nd Tue 01:00-05:00", "--next", "2",
                     "--at", "2027-01-01T00:00:00Z", code=75).out
    assert "2027-01-16T01:00" in found and "2027-02-13T01:00" in found
