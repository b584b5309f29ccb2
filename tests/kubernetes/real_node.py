"""The chart on a real kubelet in QEMU. tests/kubernetes/run prepares the guest, and calls this in a
network namespace that has only loopback."""

import json
import os
import shutil
import socket
from pathlib import Path

import pytest

from harness import ROOT, until
from kube import Kubernetes, KubernetesAgent
from node import Admin, fleet_node

GUEST = Path(os.environ["NODELOCK_GUEST"])
SLOW = 900


class Site:
    def __init__(self, box):
        self.box = box
        self.kubectl = Kubernetes(box, ["--kubelet-preferred-address-types", "Hostname"], 6443)
        self.kubectl.start_controllers()
        self.kubectl.spawn("kube-scheduler", "--kubeconfig", self.kubectl.admin["KUBECONFIG"],
                           "--secure-port", "0", "--leader-elect=false")
        shutil.copy(self.kubectl.ca, GUEST / "root/etc/kubernetes-ca.pem")
        box.run(["mke2fs", "-q", "-t", "ext4", "-d", GUEST / "root", "disk.img", "5G"])
        self.kubectl.spawn(
            "qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", "3072",
            "-display", "none", "-kernel", GUEST / "root/vmlinuz", "-initrd",
            GUEST / "root/initrd.img", "-drive", "file=disk.img,format=raw,if=virtio",
            "-serial", f"file:{GUEST}/console", "-append", "root=/dev/vda rw console=ttyS0 quiet",
            "-nic", "user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:10250-:10250,"
            "hostfwd=tcp:127.0.0.1:8080-:8080,"
            "guestfwd=tcp:10.0.2.97:443-cmd:socat - TCP:127.0.0.1:6443")

    def node(self, field):
        return self.kubectl("get", "node", "localhost", "-o", f"jsonpath={{{field}}}", code=None)

    def install(self, *words):
        self.box.run(["helm", "upgrade", "--install", "nodelock",
                      ROOT / "packaging/kubernetes/chart", "-n", "nodelock", "--create-namespace",
                      "--set", "image.repository=localhost/nodelock,image.tag=test",
                      "--set", "hostNetwork=true,configuration.period=10s",
                      "--set-string", "nodeSelector.real=true", *words],
                     env=self.kubectl.admin)
        until(lambda: "successfully" in self.kubectl(
            "rollout", "status", "ds/nodelock", "-n", "nodelock", "--timeout", "1m", code=None),
            SLOW)

    def in_pod(self, *words, code=0):
        return self.kubectl("exec", "-n", "nodelock", "ds/nodelock", "--", *words, code=code)


@pytest.fixture
def site(box):
    assert socket.if_nameindex() == [(1, "lo")]
    site = Site(box)
    until(lambda: site.node(".status.nodeInfo.bootID"), SLOW)
    yield site
    print(site.kubectl("describe", "pods", "-A"),
          site.kubectl("logs", "-n", "nodelock", "ds/nodelock", "--all-containers", code=None))


def vanish_with_a_slot(site, fleet, name):
    site.kubectl.create("v1", "Node", {"name": name}, spec={"unschedulable": True})
    stub = fleet_node(fleet, name, "--group", "default", "--lock-ttl", "40s")
    stub.once()
    stub.fleet.kill()


def test_the_chart_reboots_a_real_node(site):
    kubectl = site.kubectl
    site.install()
    fleet = KubernetesAgent(site.box, kubectl, "admin", "nodelock").start()
    admin = Admin(fleet)
    kubectl("run", "app", "--image", "localhost/nodelock:test", "--overrides", json.dumps(
        {"spec": {"hostNetwork": True, "terminationGracePeriodSeconds": 1}}), "sleep", "infinity")
    kubectl("wait", "pod/app", "--for", "condition=Ready", "--timeout", "3m")
    until(lambda: "1 idle" in site.in_pod("nodelock-reboot", "status", "--all", code=None), SLOW)
    until(lambda: 'nodelock_reboot_state{state="idle"} 1' in site.box.run(
        ["curl", "-sf", "--noproxy", "*", "http://127.0.0.1:8080/metrics"], None).out, 240)

    # The roll-out goes on at the deadline of a node that has vanished.
    boot = site.node(".status.nodeInfo.bootID")
    vanish_with_a_slot(site, fleet, "stub")
    site.in_pod("on-host", "touch /run/reboot-required")
    until(lambda: "held by stub" in (admin.row("localhost")["detail"] or ""), SLOW)
    until(lambda: site.node(".spec.unschedulable") == "true", SLOW)
    until(lambda: site.node(".status.nodeInfo.bootID") != boot, SLOW)
    until(lambda: admin.row("localhost")["state"] == "idle", SLOW)
    assert site.node(".spec.unschedulable") == "" and kubectl("get", "pods", "-o", "name") == ""
    assert admin.row("stub")["state"] == "lost"

    # Under keep, that node counts until its Node is deleted.
    kubectl("label", "node", "localhost", "topology.kubernetes.io/zone=a")
    site.install("--set", "onExpiry=keep",
                 "--set", r"limitLabels.topology\.kubernetes\.io/zone=1")
    until(lambda: admin.row("localhost")["groups"] == ["default", "zone-a"], SLOW)
    site.in_pod("nodelock-reboot", "request", "--node", "localhost", "--now")
    until(lambda: "stub is down" in (admin.row("localhost")["detail"] or ""), SLOW)
    kubectl("delete", "node", "stub")
    until(lambda: admin.states() == {"localhost": "rebooting"}, SLOW)
    until(lambda: admin.states() == {"localhost": "idle"}, SLOW)
    # The history is posted after the row.
    until(lambda: [line["outcome"] for line in admin.lines("history", "--node", "localhost")
                   if line["kernel_after"]] == ["rebooted"] * 2)
