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
                      "--set", "resources.limits.memory=105M,deleteBarePods=true",
                      "--set-string", "nodeSelector.real=true", *words],
                     env=self.kubectl.admin)
        until(lambda: "successfully" in self.kubectl(
            "rollout", "status", "ds/nodelock", "-n", "nodelock", "--timeout", "1m", code=None),
            SLOW)

    def in_pod(self, *words, code=0):
        return self.kubectl("exec", "-n", "nodelock", "ds/nodelock", "--", *words, code=code)

    def memory(self):
        """Returns the pod's working set in MiB, as the kubelet counts it."""
        summary = json.loads(self.box.run(["curl", "-ksf", "--noproxy", "*",
                                           "https://127.0.0.1:10250/stats/summary"]).out)
        pods = [pod for pod in summary["pods"] if pod["podRef"]["namespace"] == "nodelock"]
        print([(each["name"], each.get("memory")) for pod in pods for each in pod["containers"]])
        return sum(pod.get("memory", {}).get("workingSetBytes", 0) for pod in pods) / 2**20

    def restarts(self):
        return self.kubectl("get", "pods", "-n", "nodelock", "-o",
                            "jsonpath={..lastState.terminated.reason}")


@pytest.fixture
def site(box):
    assert socket.if_nameindex() == [(1, "lo")]
    site = Site(box)
    until(lambda: site.node(".status.nodeInfo.bootID"), SLOW)
    yield site
    print(site.kubectl("describe", "pods", "-A", code=None),
          site.kubectl("logs", "-n", "nodelock", "ds/nodelock", "--all-containers", code=None))


def vanish_with_a_slot(site, fleet, name):
    site.kubectl.create("v1", "Node", {"name": name}, spec={"unschedulable": True})
    stub = fleet_node(fleet, name, "--group", "default")
    stub.once()
    stub.fleet.kill()


def test_the_chart_reboots_a_real_node(site):
    kubectl = site.kubectl
    site.install()
    fleet = KubernetesAgent(site.box, kubectl, "admin", "nodelock").start()
    admin = Admin(fleet)
    kubectl("run", "app", "--image", "localhost/nodelock:test", "--overrides", json.dumps(
        {"spec": {"hostNetwork": True, "terminationGracePeriodSeconds": 1}}), "sleep", "1d")
    kubectl("wait", "pod/app", "--for", "condition=Ready", "--timeout", "3m")
    until(lambda: "1 idle" in site.in_pod("nodelock-reboot", "status", "--all", code=None), SLOW)
    until(lambda: 'nodelock_reboot_state{state="idle"} 1' in site.box.run(
        ["curl", "-sf", "--noproxy", "*", "http://127.0.0.1:8080/metrics"], None).out, 240)

    idle = until(site.memory)
    print(f"the idle pod takes {idle:.0f} MiB")
    assert idle < 64

    # A node that has vanished counts until its Node is deleted.
    boot = site.node(".status.nodeInfo.bootID")
    vanish_with_a_slot(site, fleet, "stub")
    site.in_pod("on-host", "systemd-run --unit busy systemd-inhibit --why testing sleep 1d")
    site.in_pod("on-host", "touch /run/reboot-required")
    until(lambda: "inhibits shutdown" in (admin.row("localhost")["detail"] or ""), SLOW)
    site.in_pod("on-host", "systemctl stop busy")
    until(lambda: "held by stub" in (admin.row("localhost")["detail"] or ""), SLOW)
    kubectl("delete", "node", "stub")
    until(lambda: site.node(".spec.unschedulable") == "true", SLOW)
    until(lambda: admin.row("localhost")["state"] == "rebooting", SLOW)
    assert "OOMKilled" not in site.restarts()
    until(lambda: site.node(".status.nodeInfo.bootID") != boot, SLOW)
    until(lambda: admin.row("localhost")["state"] == "idle", SLOW)
    assert site.node(".spec.unschedulable") == "" and kubectl("get", "pods", "-o", "name") == ""
    assert "RebootHealthy" in kubectl("describe", "node", "localhost")
    print(f"after the reboot, the idle pod takes {until(site.memory):.0f} MiB")

    # An uninstall during a drain leaves no cordon.
    site.install("--set", "configuration.drainDelay=30m")
    site.in_pod("nodelock-reboot", "request", "--now")
    until(lambda: site.node(".spec.unschedulable") == "true", SLOW)
    site.box.run(["helm", "uninstall", "nodelock", "-n", "nodelock", "--wait"], env=kubectl.admin,
                 patience=SLOW)
    assert site.node(".spec.unschedulable") == ""
