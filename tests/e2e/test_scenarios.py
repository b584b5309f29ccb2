"""The coordinator's decisions, for each rule of its manual."""

from harness import ROOT


def test_each_scenario_leaves_its_recorded_trace(box):
    """After a change that is meant: build/bin/nodelock-scenarios >tests/scenarios/traces.txt"""
    recorded = (ROOT / "tests/scenarios/traces.txt").read_text()
    assert box.run(["nodelock-scenarios"]).out.splitlines() == recorded.splitlines()
