"""The kubectl hooks, on a real kube-apiserver. There is no kubelet, so the tests play its part."""

import json
import shutil
import uuid

import pytest

from cluster import Cluster, free_port
from conftest import sandboxed
from harness import ROOT, finish, until

EXAMPLES = ROOT / "packaging/examples"


class Kubernetes:
    def __init__(self, box):
        self.box, self.port = box, free_port()
        box.run("openssl genrsa -out accounts.key 2048".split())
        (box.folder / "tokens").write_text("secret,admin,1,system:masters\n")
        with open(box.folder / "apiserver.log", "w") as log:
            box.start([
                "kube-apiserver", "--etcd-servers", Cluster(box, 1).urls(),
                "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1",
                "--endpoint-reconciler-type", "none", "--secure-port", self.port,
                "--cert-dir", "certs", "--token-auth-file", "tokens",
                "--authorization-mode", "RBAC", "--service-cluster-ip-range", "10.0.0.0/24",
                "--service-account-key-file", "accounts.key",
                "--service-account-signing-key-file", "accounts.key",
                "--service-account-issuer", "nodelock-test"], stdout=log, stderr=log)
        self.admin = self.kubeconfig("admin", "secret")
        until(lambda: self("get", "--raw", "/readyz", code=None) == "ok", 180)
        self("create", "serviceaccount", "default")
        self("apply", "-f", EXAMPLES / "kubernetes-rbac.yml")
        self.hooks = self.kubeconfig(
            "hooks", self("create", "token", "nodelock", "-n", "kube-system").strip())

    def kubeconfig(self, name, token):
        server = {"server": f"https://127.0.0.1:{self.port}",
                  "certificate-authority": str(self.box.folder / "certs/apiserver.crt")}
        (self.box.folder / name).write_text(json.dumps({
            "clusters": [{"name": "c", "cluster": server}], "current-context": "c",
            "users": [{"name": "u", "user": {"token": token}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}]}))
        return {"KUBECONFIG": str(self.box.folder / name), "HOME": str(self.box.folder),
                "no_proxy": "*"}

    def __call__(self, *words, **options):
        return self.box.run(["kubectl", *words], env=self.admin, **options).out

    def create(self, version, kind, metadata, **rest):
        self("create", "-f", "-", input=json.dumps(
            {"apiVersion": version, "kind": kind, "metadata": metadata, **rest}))

    def set_status(self, kind, name, **status):
        self("patch", kind, name, "--subresource", "status", "--type", "merge",
             "-p", json.dumps({"status": status}))


class Worker:
    """A node of the cluster, with one pod of a DaemonSet and one of an application."""

    def __init__(self, kubernetes):
        self.kubectl, self.name = kubernetes, f"n{uuid.uuid4().hex[:8]}"
        kubernetes.create("v1", "Node", {"name": self.name})
        self.set_ready("True")
        labels = {"daemon": self.name}
        containers = [{"name": "c", "image": "none"}]
        kubernetes.create("apps/v1", "DaemonSet", {"name": self.name}, spec={
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}})
        for role, kind in [("daemon", "DaemonSet"), ("app", "ReplicaSet")]:
            owner = {"apiVersion": "apps/v1", "kind": kind, "name": self.name, "uid": "1",
                     "controller": True}
            kubernetes.create("v1", "Pod", {
                "name": f"{self.name}-{role}", "labels": {role: self.name},
                "ownerReferences": [owner]}, spec={
                "nodeName": self.name, "terminationGracePeriodSeconds": 0,
                "containers": containers})
            kubernetes.set_status("pod", f"{self.name}-{role}", phase="Running",
                                  conditions=[{"type": "Ready", "status": "True"}])

    def set_ready(self, status):
        self.kubectl.set_status("node", self.name, conditions=[{"type": "Ready", "status": status}])

    def cordoned(self):
        return self.kubectl("get", "node", self.name, "-o", "jsonpath={.spec.unschedulable}") != ""

    def pods(self):
        names = self.kubectl("get", "pods", "--field-selector", f"spec.nodeName={self.name}",
                             "-o", "name").split()
        return sorted(name.rpartition("-")[2] for name in names)


@pytest.fixture(scope="module")
def kubernetes():
    with sandboxed() as box:
        yield Kubernetes(box)


@pytest.fixture
def worker(kubernetes, node):
    worker = Worker(kubernetes)
    node.env |= kubernetes.hooks | {"NODE_NAME": worker.name}
    for stage, hook in [("pre-reboot", "drain"), ("healthy", "uncordon"), ("abort", "uncordon")]:
        shutil.copy(EXAMPLES / f"hooks/kubectl-{hook}", node.hook(stage, hook))
    return worker


def test_the_node_is_drained_and_is_uncordoned_once_it_is_ready(node, worker, agent):
    node.once()
    assert worker.cordoned() and worker.pods() == ["daemon"] and node.trail() == ["reboot"]
    worker.set_ready("False")
    node.boot()
    assert "timed out" in node.once("--hook-timeout", "5s", code=80)
    assert worker.cordoned() and agent.holds("reboot")
    recovering = node.spawn("--once")
    worker.set_ready("True")
    finish(recovering)
    assert not worker.cordoned() and agent.holds("reboot") == []


def test_a_node_that_an_admin_had_cordoned_stays_cordoned(node, worker, kubernetes):
    kubernetes("cordon", worker.name)
    node.once()
    node.boot()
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
    node.once()
    assert node.trail() == ["reboot"] and elsewhere.pods() == ["app", "daemon"]


def test_the_role_allows_no_more_than_the_hooks_need(kubernetes):
    for action in ["delete pods", "list secrets", "list nodes", "create pods"]:
        kubernetes.box.run(["kubectl", "auth", "can-i", *action.split()], 1, env=kubernetes.hooks)
