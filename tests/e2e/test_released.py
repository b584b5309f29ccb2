"""What released versions stored and sent. These samples never change."""

import gzip
import json
import shutil

import pytest

from harness import ROOT, needs_namespaces, now, until
from node import Node

SAMPLES = ROOT / "tests/e2e/released"


def assert_has(found, expected, shift=0):
    """A later version may say more."""
    assert len(found) == len(expected)
    for new, old in zip(found, expected):
        assert {key: new.get(key) for key in old} == {
            key: pytest.approx(value + shift, abs=1) if key.endswith("_unix_ms") else value
            for key, value in old.items()}


def test_a_database_of_schema_1_opens_whole(unstarted):
    expected = json.loads((SAMPLES / "schema-1.json").read_text())
    unstarted.db.write_bytes(gzip.decompress((SAMPLES / "schema-1.db.gz").read_bytes()))
    agent = unstarted.start("--max-ttl", "36000d")
    # The sample is from another boot; if this one's uptime is longer than its age, times move.
    holds = agent.lines("list")
    shift = holds[0]["acquired_unix_ms"] - expected["list"][0]["acquired_unix_ms"]
    assert -(now() + 1) * 1000 < shift <= 0
    assert_has(holds, expected["list"], shift)
    *history, last = agent.lines("history")
    assert_has(history, expected["history"])
    assert (last["name"], last["kind"]) == ("bound", "rebooted")
    assert agent.acquire("new") == last["token"] + 1


def test_records_of_format_1_in_etcd(fleet):
    expected = json.loads((SAMPLES / "etcd-1.json").read_text())
    fleet.restart("--max-ttl", "36000d")
    for key, value in expected["keys"].items():
        fleet.cluster.put(fleet.key_prefix + key, value)
    until(lambda: fleet.status("exclusive")["waiters"] == [])  # its agent is long gone
    assert_has(fleet.lines("list"), expected["list"])
    assert fleet.acquire("new") == int(expected["keys"]["next-token"])


@needs_namespaces
def test_reboot_state_of_format_1(agent):
    node = Node(agent)
    shutil.copytree(SAMPLES / "reboot-1", node.folder / "state")
    node.hook("post-reboot", "back")
    node.boot()
    assert node.status()["need"]["now"]
    node.once()
    status = node.status()
    assert (status["last_reboot"]["text"], status["pause"]["reason"]) == ("new kernel", "audit")
    assert node.trail() == ["back"] and not status["needed"]


def test_requests_of_protocol_1(agent):
    with agent.wire() as wire:
        for line in (SAMPLES / "requests.hex").read_text().splitlines()[1:]:
            request, answer, _ = line.split()
            wire.socket.sendall(bytes.fromhex(request))
            assert (wire.receive()[2] or {"code": "ok"})["code"] == answer, line
