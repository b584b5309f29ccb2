"""Mistakes in the set-up, and `nodelock-reboot check`, which finds them."""

import json

import pytest

from cluster import ON_KUBERNETES, Cluster, FleetAgent
from node import Admin, fall_silent, fleet_node


def findings(run, severity):
    return [f"{line['problem']}; {line['advice']}" for line in map(json.loads, run.out.splitlines())
            if line["severity"] == severity]


def errors(node, *words):
    return findings(node.run("check", "--json", *words, code=78), "error")


@pytest.mark.parametrize("line", ["group = db", "limit = rack:1", "after = canary"])
def test_settings_for_a_fleet_without_a_word_on_fleet_start_no_reboot(node, line):
    node.configure(line)
    for command in [["check"], ["status"], ["pause", "1ms"], ["unpause"]]:
        run = node.run(*command)
        assert "fleet = true" in run.out + run.err
    node.run("--dry-run", code=78)
    assert "fleet = true" in node.once(code=78) and node.trail() == []
    assert node.status(code=78)["cause"] == "config"
    assert "fleet = true" in errors(node)[0]


def test_a_group_is_ignored_once_the_file_says_so(node):
    node.configure("group = db\nfleet = false")
    node.once()
    assert node.trail() == ["reboot"]


def test_a_sentinel_in_a_missing_folder_is_named_everywhere(node):
    node.sentinel = node.folder / "sentinel/reboot-required"
    assert "does not exist" in node.once()
    status = node.status()
    assert "does not exist" in status["warnings"][0] and str(node.sentinel) in status["sentinel"]
    assert "does not exist" in errors(node)[0]


def test_a_good_set_up_passes_and_nothing_changes(node):
    node.hook("pre-reboot", "drain")
    node.hook("pre-reboot", "drain.bak").chmod(0o644)
    node.configure("window = 5th Tue 01:00 1h\nblocker = false\n"
                   "blocker = ! command -v nothing || nothing\n"
                   "health-check = A=$((1 + 2)) true 2>&1 | cat; echo 'a; b' $(echo c) # d; e\n")
    before = sorted(node.folder.rglob("*"))
    [warning] = findings(node.run("check", "--json"), "warning")
    assert "no coordinator" in warning and node.trail() == [] and node.agent.lines("history") == []
    assert [path for path in sorted(node.folder.rglob("*")) if "boot-" not in path.name] \
        == [path for path in before if "boot-" not in path.name]


@pytest.mark.parametrize("line, named", [
    ("health-check = false", "exited with 1"),
    ("blocker = ! pgrepp backup 2>/dev/null", "pgrepp"),
    ("blocker = true && ! /no/such/tool", "/no/such/tool"),
    ("health-check = if ! 'no such'; then true; fi", "no such"),
    ("health-check = echo it's", "not a valid line"),
    ("reboot-sentinel-command = exit 102", "102"),
    ("lock-ttl = 90d", "max-ttl"),
    ("lock-release-delay = 90d", "max-ttl"),
    ("window = Mon 01:00 10m\nreboot-delay = 15m", "no window"),
    ("freeze = 2020-01-01..2099-01-01", "no window"),
    ("widnow = Mon", "widnow"),
    ("health-check =", "is empty"),
    ("reboot-sentinel-command = ''", "is empty"),
    ("lock-ttl = 30", "too short"),
    ("blocker = sleep 600\ncommand-timeout = 2s", "timed out"),
])
def test_a_bad_setting_is_found(node, line, named):
    node.configure(line)
    [error] = errors(node)
    assert named in error


@pytest.mark.parametrize("sentinel", ["atuo", "true", "/usr"])
def test_a_sentinel_that_is_no_path_of_a_file_is_found(node, sentinel):
    node.sentinel = sentinel
    assert "absolute path" in errors(node)[0]


@pytest.mark.parametrize("path, text, named", [
    ("etc/apt/apt.conf.d/50", 'Unattended-Upgrade::Automatic-Reboot "true";\n', "unattended"),
    ("run/systemd/container", "docker", "boot id")])
def test_a_host_that_gets_in_the_way_is_found(node, path, text, named):
    node.host.write(path, text)
    hosts_id = ["sh", "-c", 'umount /proc/sys/kernel/random/boot_id && exec "$@"', "sh"]
    assert named in node.run("check", code=78, prefix=hosts_id).out


@pytest.mark.parametrize("spoil", [
    lambda node: node.hook("pre-reboot", "drain").chmod(0o644),
    lambda node: node.hook("post-reboot", "back").write_text("#!/usr/bin/env python9\n"),
    lambda node: node.hook("pre-reboot", "kubernetes/drain"),
    lambda node: node.hook("pre-reboot", "drain").parent.rename(node.folder / "hooks/pre-reboot"),
    lambda node: (node.folder / "hooks").rename(node.folder / "moved")])
def test_a_pass_fails_for_a_mistake_in_the_hooks(node, spoil):
    spoil(node)
    [error] = errors(node)
    assert error.split(";")[0] in node.once(code=80) and node.trail() == []


def test_a_backup_is_a_leftover_only_beside_its_original(node):
    for name in ["50-etcd.backup", "60-drain", "60-drain.backup"]:
        node.hook("pre-reboot", name)
    node.once()
    assert node.trail() == ["50-etcd.backup", "60-drain", "reboot"]


def test_hooks_that_would_not_run_are_found(node):
    node.hook("pre-reboot", "plain").chmod(0o644)
    node.hook("healthy", "crlf").write_text("#!/bin/sh\r\n")
    node.hook("failed", "lost").write_text("#!/no/such/shell\n")
    node.hook("pre_reboot", "drain")
    node.hook("post-rebot", "undo")
    found = "\n".join(errors(node))
    for part in ["plain", "CRLF", "/no/such/shell", "rename it to pre-reboot.d", "post-rebot.d"]:
        assert part in found


def test_an_absent_agent_and_a_bad_state_folder_are_found(node):
    (node.folder / "state").write_text("")
    node.agent.stop()
    found = "\n".join(errors(node, "--agent-timeout", "50ms"))
    assert "start nodelockd" in found and "state-dir" in found


@pytest.mark.parametrize("command, warns", [
    ("needs-restarting -r", True), ("zypper needs-rebooting", True),
    ("! needs-restarting -r", False), ("zypper needs-rebooting; test $? = 102", False)])
def test_a_tool_with_the_opposite_sense_is_found(node, command, warns):
    run = node.run("check", "--reboot-sentinel-command", command, code=None)
    assert ("exits 0 when no reboot is needed" in run.out) == warns


def test_the_mistakes_of_a_fleet_are_found(fleet, admin):
    good = fleet_node(fleet, "good")
    good.sentinel.unlink()
    good.once()
    assert "on-expiry = free" in good.run("check", "--on-expiry", "free").out
    assert admin("check", "--all", "--expect", "1").out == "no mistake was found\n"

    odd = fleet_node(fleet, "odd", "--concurrency", "2", "--limit", "Web:1", "--after", "nobody")
    odd.sentinel.unlink()
    odd.once()
    fall_silent(fleet, admin, "gone", "db")
    found = findings(admin("check", "--all", "--expect", "4", "--json", code=78), "error")
    parts = ["1 on good and 2 on odd", "differ only in case", "gone is silent",
             "odd goes after nobody", "only 3 of the 4"]
    assert [sum(part in line for line in found) for part in parts] == [1] * len(found)


@pytest.mark.skipif(ON_KUBERNETES, reason="this test is about etcd itself")
def test_an_etcd_near_its_quota_is_found(box):
    cluster = Cluster(box, 1, flags=["--quota-backend-bytes", 2 << 20])
    fleet = FleetAgent.apart(box, cluster).start()
    Admin(fleet)("check", "--all", code=66)
    while fleet.call("stats")["store_bytes"] < 1700 << 10:
        cluster.put("ballast", "x" * 10_000)
    assert "of its quota" in Admin(fleet)("check", "--all", code=78).out
