"""What the chart makes of its values."""

import json

import pytest
import yaml

from harness import ROOT

CHART = ROOT / "packaging/kubernetes/chart"


def render(box, values, code=0):
    (box.folder / "values.json").write_text(json.dumps(values))
    return box.run(["helm", "template", "nodelock", CHART, "-f", "values.json"], code)


def test_kureds_values_become_settings_and_variables(box, kubernetes):
    text = render(box, {"settings": {"soak": "5m", "freeze": ["2020-01-01", "2020-01-02"]},
                        "limitLabels": {"topology.kubernetes.io/zone": "50%"}, "configuration": {
        "period": "1h0m0s", "rebootDays": ["mo", "tu"], "startTime": "9pm", "endTime": "23:00",
        "timeZone": "Europe/Berlin", "lockTtl": "30m", "concurrency": 2, "annotateNodes": False,
        "rebootSentinelCommand": "sh -c '! needs-restarting -r' # it's", "drainGracePeriod": 0,
        "drainDelay": "1m30s", "blockingPodSelector": ["a=b,c in (d)"], "forceReboot": True,
        "prometheusUrl": "http://p", "alertFilterRegexp": "^(A|B)$",
        "notifyUrl": "generic+https://hook"}}).out
    kubernetes("apply", "--dry-run=server", "-f", "-", input=text)
    objects = {each["kind"]: each for each in yaml.safe_load_all(text)}
    config = objects["ConfigMap"]["data"]["reboot.conf"]
    (box.folder / "reboot.conf").write_text(config)
    for at, code in [("2026-06-01T19:30:00Z", 0), ("2026-06-03T19:30:00Z", 75)]:
        box.run(["nodelock-reboot", "--config", "reboot.conf", "window", "--at", at], code)
    assert "blocker = prometheus-quiet --pending -- 'http://p' '^(A|B)$'\n" in config
    assert "blocker = kubectl-no-pods 'a=b,c in (d)'\n" in config and config.count("freeze") == 2
    assert objects["Secret"]["stringData"] == {
        "KUBECONFIG": "/dev/null", "DRAIN_DELAY": "1m 30s", "DRAIN_GRACE_PERIOD": "0",
        "DRAIN_MAY_FAIL": "true", "WEBHOOK_URL": "https://hook",
        "LIMIT_LABELS": "topology.kubernetes.io/zone=50%"}


@pytest.mark.parametrize("values, advice", [
    ({"configuration": {"lockTtl": 0}}, "onExpiry"), ({"configuration": {"lockTtl": "0s"}}, "keep"),
    ({"configuration": {"annotateNodes": True}}, "status --all"),
    ({"configuration": {"rebootMethod": "signal"}}, "rebootCommand"),
    ({"configuration": {"notifyUrl": "slack://a/b"}}, "webhook"),
    ({"configuration": {"perod": "1h"}}, "perod"), ({"extraArgs": {"a": "b"}}, "settings"),
    ({"configuration": {"period": "1h\nfleet = false"}}, "one line"), ({"onExpiry": "x"}, "keep")])
def test_a_value_without_meaning_fails_and_says_what_to_use(box, values, advice):
    assert advice in render(box, values, 1).err
