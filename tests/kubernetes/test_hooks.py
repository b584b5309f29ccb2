"""The kubectl hooks, on a real kube-apiserver. There is no kubelet, so the tests play its part."""

import json
import shutil
import uuid
from base64 import b64decode, urlsafe_b64decode

import pytest

from harness import ROOT, finish, until

EXAMPLES = ROOT / "packaging/examples"


class Worker:
    """A node of the cluster, with one pod of a DaemonSet and one of an application."""

    def __init__(self, kubernetes):
        self.kubectl, self.name = kubernetes, f"n{uuid.uuid4().hex[:8]}"
        kubernetes.create("v1", "Node", {"name": self.name})
        self.set_ready("True")
        labels = {"daemon": self.name}
        containers = [{"name": "c", "image": "none"}]
        for role, kind in [("daemon", "DaemonSet"), ("app", "ReplicaSet")]:
            kubernetes.create("apps/v1", kind, {"name": self.name}, spec={
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}})
            owner = {"apiVersion": "apps/v1", "kind": kind, "name": self.name, "controller": True,
                     "uid": kubernetes("get", kind, self.name, "-o", "jsonpath={.metadata.uid}")}
            kubernetes.create("v1", "Pod", {
                "name": f"{self.name}-{role}", "labels": {role: self.name},
                "ownerReferences": [owner]}, spec={
                "nodeName": self.name, "terminationGracePeriodSeconds": 0,
                "containers": containers})
            kubernetes.set_status("pod", f"{self.name}-{role}", phase="Running",
                                  conditions=[{"type": "Ready", "status": "True"}])

    def set_ready(self, status, boot="boot0"):
        self.kubectl.set_status("node", self.name, conditions=[{"type": "Ready", "status": status}],
                                nodeInfo={"bootID": boot})

    def cordoned(self):
        return self.kubectl("get", "node", self.name, "-o", "jsonpath={.spec.unschedulable}") != ""

    def pods(self):
        names = self.kubectl("get", "pods", "--field-selector", f"spec.nodeName={self.name}",
                             "-o", "name").split()
        return sorted(name.rpartition("-")[2] for name in names)


@pytest.fixture(scope="module")
def account(kubernetes):
    """The environment of a host that uses the documented token."""
    kubernetes("apply", "-f", EXAMPLES / "kubernetes-rbac.yml")
    token = until(lambda: kubernetes("get", "secret", "nodelock-token", "-n", "kube-system",
                                     "-o", "jsonpath={.data.token}"))
    claims = b64decode(token).split(b".")[1]
    assert "exp" not in json.loads(urlsafe_b64decode(claims + b"=="))
    return kubernetes.kubeconfig("hooks", b64decode(token).decode())


@pytest.fixture
def worker(kubernetes, account, node):
    worker = Worker(kubernetes)
    node.env |= account | {"NODE_NAME": worker.name.upper()}
    for stage, hook in [("pre-reboot", "drain"), ("healthy", "uncordon"), ("abort", "uncordon")]:
        shutil.copy(EXAMPLES / f"hooks/kubectl-{hook}", node.hook(stage, hook))
    return worker


@pytest.mark.parametrize("ready, boot", [("False", "boot1"), ("True", "boot0")])
def test_the_node_is_uncordoned_once_it_is_ready_in_its_new_boot(node, worker, agent, ready, boot):
    node.once()
    assert worker.cordoned() and worker.pods() == ["daemon"] and node.trail() == ["reboot"]
    worker.set_ready(ready, boot)
    node.boot()
    assert "timed out" in node.once("--hook-timeout", "5s", code=80)
    assert worker.cordoned() and agent.holds("reboot")
    recovering = node.spawn("--once")
    worker.set_ready("True", "boot1")
    finish(recovering)
    assert not worker.cordoned() and agent.holds("reboot") == []


def test_a_node_that_an_admin_had_cordoned_stays_cordoned(node, worker, kubernetes):
    kubernetes("cordon", worker.name)
    node.once()
    node.boot()
    worker.set_ready("True", "boot1")
    node.once()
    assert worker.cordoned() and worker.pods() == ["daemon"]


def test_a_disruption_budget_aborts_the_attempt(node, worker, kubernetes, agent):
    kubernetes.create("policy/v1", "PodDisruptionBudget", {"name": worker.name}, spec={
        "minAvailable": 1, "selector": {"matchLabels": {"app": worker.name}}})
    kubernetes.set_status("pdb", worker.name, observedGeneration=1, disruptionsAllowed=0,
                          currentHealthy=1, desiredHealthy=1, expectedPods=1)
    node.env["DRAIN_TIMEOUT"] = "3s"
    assert "disruption budget" in node.once(code=80)
    assert not worker.cordoned() and worker.pods() == ["app", "daemon"]
    assert node.trail() == ["undo"] and agent.holds("reboot") == []


def test_a_pod_with_the_selectors_labels_blocks_the_reboot(node, worker, kubernetes):
    elsewhere = Worker(kubernetes)
    node.flags = ["--blocker", f"{EXAMPLES}/hooks/kubectl-no-pods app"]
    status = node.status(code=75)
    assert (status["cause"], status["output"]) == ("blocker", f"pod/{worker.name}-app")
    kubernetes.set_status("pod", f"{worker.name}-app", phase="Succeeded")
    assert "not found" in node.status("--blocker", f"NODE_NAME=typo {node.flags[1]}",
                                      code=75)["output"]
    node.once()
    assert node.trail() == ["reboot"] and elsewhere.pods() == ["app", "daemon"]


def test_the_role_allows_no_more_than_the_hooks_need(kubernetes, account):
    for action in ["delete pods", "list secrets", "list nodes", "create pods"]:
        kubernetes.box.run(["kubectl", "auth", "can-i", *action.split()], 1, env=account)
