"""What the chart makes of its values."""

import json
import re
from base64 import b64decode

import yaml

from pod import CHART

MONITORED = {"service": {"create": True}, "metrics": {"create": True},
             "prometheusRule": {"create": True}}


def render(box, values, code=0):
    (box.folder / "values.json").write_text(json.dumps(values))
    return box.run(["helm", "template", "nodelock", CHART, "-f", "values.json"], code)


class Rendered(dict):
    def __init__(self, box, values):
        self.text = render(box, values).out
        super().__init__({each["kind"]: each for each in yaml.safe_load_all(self.text)})
        self.config = self["ConfigMap"]["data"]["reboot.conf"]
        self.variables = {name: b64decode(value).decode()
                          for name, value in self["Secret"]["data"].items()}
        self.pod = self["DaemonSet"]["spec"]["template"]["spec"]


def test_kureds_values_become_settings_and_variables(box, kubernetes):
    chart = Rendered(box, {
        "settings": {"soak": "5m", "freeze": ["2020-01-01", "2020-01-02"]},
        "limitLabels": {"topology.kubernetes.io/zone": "50%"},
        "extraArgs": {"reboot-days": "mo,tu", "annotate-nodes": "false", "force-reboot": None},
        "extraEnvVars": [{"name": "KURED_START_TIME", "value": "9pm"},
                         {"name": "KURED_LOCK_TTL", "value": "5m"}],
        "configuration": {
            "period": "1h0m0s", "rebootDays": ["we"], "endTime": "23:00", "drainTimeout": "2h",
            "timeZone": "Europe/Berlin", "lockTtl": "30m", "concurrency": 2,
            "rebootSentinelCommand": "sh -c '! needs-restarting -r' # it's", "drainGracePeriod": 0,
            "drainDelay": "1m30s", "blockingPodSelector": ["a=b,c in (d)"],
            "prometheusUrl": "http://me:secret@p", "alertFilterRegexp": "^(A|B)$",
            "notifyUrl": "generic+https://hook"}})
    kubernetes("apply", "--dry-run=server", "-f", "-", input=chart.text)
    (box.folder / "reboot.conf").write_text(chart.config)
    for at, code in [("2026-06-01T19:30:00Z", 0), ("2026-06-03T19:30:00Z", 75),
                     ("2026-06-01T18:30:00Z", 75)]:
        box.run(["nodelock-reboot", "--config", "reboot.conf", "window", "--at", at], code)
    assert {"blocker = prometheus-quiet --pending '' '^(A|B)$'", "lock-ttl = 30m",
            "blocker = kubectl-no-pods 'a=b,c in (d)'", "hook-timeout = 10890s", "on-expiry = keep",
            "freeze = 2020-01-01", "freeze = 2020-01-02"} <= set(chart.config.splitlines())
    assert chart.variables == {
        "KUBECONFIG": "/dev/null", "DRAIN_DELAY": "90", "DRAIN_TIMEOUT": "2h",
        "DRAIN_MAY_FAIL": "true", "WEBHOOK_URL": "https://hook", "CORDON_OWNER": "default/nodelock",
        "PROMETHEUS_URL": "http://me:secret@p", "LIMIT_LABELS": "topology.kubernetes.io/zone=50%"}


def test_what_kured_takes_as_not_set_changes_nothing(box):
    chart = Rendered(box, {
        "tolerations": [], "podSecurityPolicy": {"create": False}, "extraArgs": {"lock-ttl": "0s"},
        "configuration": {"lockTtl": 0, "drainDelay": 0, "drainTimeout": "0", "rebootSentinel": "",
                          "forceReboot": True, "logFormat": "text", "metricsPort": 8080,
                          "useRebootSentinelHostPath": True, "preferNoScheduleTaint": ""}})
    assert chart == Rendered(box, {}) and "DRAIN_MAY_FAIL" not in chart.variables
    assert [each["key"].split("/")[1] for each in chart.pod["tolerations"]] \
        == ["control-plane", "master"]


def test_the_usual_values_of_a_chart(box, kubernetes):
    limits = {"limits": {"memory": "105M"}}
    url = {"secretKeyRef": {"name": "chat", "key": "url"}}
    values = {"fullnameOverride": "reboots", "resources": limits, "commonLabels": {"team": "a"},
              "serviceAccount": {"name": "mine"}, "maxUnavailable": "10%",
              "extraEnvVars": [{"name": "KURED_NOTIFY_URL", "valueFrom": url}],
              "volumes": [{"name": "config", "emptyDir": {}}],
              "volumeMounts": [{"name": "config", "mountPath": "/mine"}]}
    chart = Rendered(box, values | MONITORED)
    containers = chart.pod["initContainers"] + chart.pod["containers"]
    assert [each["name"] for each in containers if each["resources"]] == ["coordinator"]
    assert {"name": "WEBHOOK_URL", "valueFrom": url} in chart.pod["containers"][0]["env"]
    assert all(each["metadata"]["labels"]["team"] == "a" for each in chart.values())
    assert chart["ServiceMonitor"]["metadata"]["name"] == "reboots"
    assert chart["PrometheusRule"]["spec"] == yaml.safe_load((CHART / "alerts.yml").read_text())
    # This cluster has no operator.
    installed = box.run(["helm", "install", "usual", CHART, "-f", "values.json"],
                        env=kubernetes.admin)
    assert "no Prometheus operator" in installed.out
    kubernetes("get", "service/reboots", "daemonset/reboots", "serviceaccount/mine")


def test_every_key_of_the_config_file_is_a_setting(box):
    manual = (CHART / "../../../man/nodelock-reboot.8").read_text()
    keys = set(re.findall(r"Fl -([a-z-]+)", manual[manual.index("\n.Sh OPTIONS"):]))
    refused = render(box, {"settings": dict.fromkeys(keys, "1")}, 1).err
    assert set(re.findall(r"settings.(\S+): nodelock-reboot", refused)) \
        == {"config", "help", "version", "once", "now"}


def test_all_that_cannot_be_honoured_is_named_at_once(box):
    refused = render(box, {
        "onExpiry": "x", "tolerashuns": [1], "service": {"prot": 1}, "settings": {"sook": "1m"},
        "extraArgs": {"log-format": "json"}, "image": {"repository": "example/kured"},
        "hooks": {"pre-boot": {"a": "#!/bin/sh"}}, "actions": {"b": "true"},
        "extraEnvVars": [{"name": "KURED_PERIOD", "valueFrom": {"fieldRef": {}}}],
        "configuration": {"notifyUrl": "slack://a/b", "perod": "1h", "drainTimeout": 30,
                          "endTime": "1\nfleet = false", "preferNoScheduleTaint": "a"}}, 1).err
    assert set(re.findall(r"^- (\S+):", refused, re.MULTILINE)) == {
        "onExpiry", "tolerashuns", "service.prot", "settings.sook", "logFormat", "image.repository",
        "hooks.pre-boot", "actions/b", "KURED_PERIOD", "notifyUrl", "perod", "drainTimeout",
        "endTime", "preferNoScheduleTaint"}
