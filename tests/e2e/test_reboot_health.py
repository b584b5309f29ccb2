"""The health check of a node that has none in its settings."""

import pytest

from bus import Bus
from harness import needs_namespaces

pytestmark = needs_namespaces
AT_ONCE = ["--health-wait", "0"]


@pytest.fixture
def systemd(node):
    return Bus(node.folder / "no-bus")


@pytest.mark.parametrize("before, after, code", [
    ({"state": "active"}, "active", 0),
    ({"state": "active"}, "failed", 80),
    ({"state": "active"}, "activating/auto-restart", 80),
    ({"state": "failed"}, "failed", 0),
    ({"state": "active", "UnitFileState": "disabled"}, "failed", 0),
    ({"state": "active", "TriggeredBy": ["db.socket"]}, "failed", 80),
    ({"state": "active", "TriggeredBy": ["db.socket", "db.timer"]}, "failed", 0)])
def test_only_an_enabled_service_that_ran_before_counts(node, systemd, before, after, code):
    systemd.services = {"cron": {"state": "active"}, "db": dict(before)}
    node.once()
    node.boot()
    systemd.state, systemd.services["db"]["state"] = "degraded", after
    assert ("db.service" if code else "is healthy") in node.once(*AT_ONCE, code=code)
    assert bool(node.agent.holds("reboot")) == bool(code)


@pytest.mark.parametrize("state", ["starting", "maintenance", None])
def test_the_boot_must_have_finished(node, systemd, state):
    node.once()
    node.boot()
    systemd.state = state
    node.once(*AT_ONCE, code=80)
    systemd.state = "running"
    assert "is healthy" in node.once()


def test_an_action_is_checked_too(node, systemd):
    systemd.services = {"db": {"state": "active"}}
    node.action("upgrade")
    node.hook("post-reboot", "late", "test -e broken")
    node.run("request", "--action", "upgrade")
    node.once(code=80)
    (node.folder / "broken").touch()
    systemd.services["db"]["state"] = "failed"
    assert "db.service" in node.once(*AT_ONCE, code=80)


def test_without_systemd_nothing_says_that_the_node_is_healthy(node):
    node.once()
    node.boot()
    said = [node.once(), node.run("history").out, node.agent.cli("history", "reboot").out]
    assert all("not checked" in text and "healthy" not in text for text in said)
