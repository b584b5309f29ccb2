"""The chart's pods without a kubelet. Each container runs as its manifest says, in the image's
files and under the chart's service account, on a host that is only a folder."""

import json
import shutil
import uuid
from base64 import b64decode
from pathlib import Path

from cluster import free_port
from harness import ROOT, finish, until
from kube import KubernetesAgent
from node import Admin

CHART = ROOT / "packaging/kubernetes/chart"
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"

# The arguments are pairs of a source and its place, then --, and then the command.
ENTER = """root=$1; shift
while [ "$1" != -- ]; do mount --rbind "$1" "$root$2" || exit; shift 2; done; shift
exec chroot "$root" "$@" """


def collect_image(box, programs):
    """No command can leave this image for the real host."""
    image = box.folder / "image"
    box.run([ROOT / "packaging/kubernetes/collect-image", programs, image])
    (image / "usr/local/bin/nsenter").write_text('#!/bin/sh\nshift 4\nexec "$@"\n')
    (image / "bin/systemctl").write_text('#!/bin/sh\necho "$@" >>/var/lib/nodelock/commands\n')
    (image / "bin/systemctl").chmod(0o755)
    return image


class Release:
    def __init__(self, box, kubectl, image):
        self.box, self.kubectl, self.image = box, kubectl, image
        self.agent = KubernetesAgent(box, kubectl, "admin").start()
        self.admin, self.namespace = Admin(self.agent), self.agent.namespace

    def helm(self, *words):
        return self.box.start(["helm", *words, "-n", self.namespace], env=self.kubectl.admin)

    def install(self, values=()):
        (self.box.folder / "values.json").write_text(json.dumps(dict(values)))
        finish(self.helm("upgrade", "--install", "nodelock", CHART, "-f", "values.json"))

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "-n", self.namespace, "-o", "json"))

    def variables(self, name="nodelock-hooks"):
        data = self.get("secret", name)["data"]
        return {key: b64decode(value).decode() for key, value in data.items()}


class Machine:
    """A Node, its host's files, and its pod."""

    def __init__(self, release, labels=(), name=None):
        self.release, self.box, self.kubectl = release, release.box, release.kubectl
        self.name = name or f"n{uuid.uuid4().hex[:8]}"
        self.folder = self.box.folder / uuid.uuid4().hex[:8]
        self.host, self.boot_id = self.folder / "host", self.folder / "boot_id"
        self.state = self.host / "var/lib/nodelock-kubernetes"
        self.port, self.processes = free_port(), {}
        (self.host / "run").mkdir(parents=True)
        self.kubectl.create("v1", "Node", {"name": self.name, "labels": dict(labels)})
        self.boot()

    def boot(self, ready="True"):
        for process in self.processes.values():
            process.kill()
            process.wait()
        (self.host / "run/reboot-required").unlink(missing_ok=True)
        (self.state / "commands").unlink(missing_ok=True)
        self.boot_id.write_text(f"{uuid.uuid4()}\n")
        self.set_ready(ready)
        return self

    def set_ready(self, status):
        self.kubectl.set_status("node", self.name, conditions=[{"type": "Ready", "status": status}],
                                nodeInfo={"bootID": self.boot_id.read_text().strip()})

    def start(self):
        spec = self.release.get("daemonset", "nodelock")["spec"]["template"]["spec"]
        for container in self.prepare(spec):
            words = [word.replace("$(NODE_NAME)", self.name).replace("8080", str(self.port))
                     for word in container["command"]]
            with open(self.folder / "log", "a") as log:
                self.processes[container["name"]] = self.enter(container, words, stdout=log,
                                                               stderr=log)
        return self

    def prepare(self, spec):
        self.pod = self.folder / uuid.uuid4().hex[:8]
        self.box.run(["mkdir", "-p", self.pod / "account"])
        self.box.run(["cp", "-al", self.release.image, self.pod / "root"])
        shutil.copy(self.kubectl.ca, self.pod / "account/ca.crt")
        (self.pod / "account/namespace").write_text(self.release.namespace)
        (self.pod / "account/token").write_text(self.kubectl(
            "create", "token", spec["serviceAccountName"], "-n", self.release.namespace))
        self.volumes = {each["name"]: self.make_volume(each) for each in spec.get("volumes", [])}
        containers = spec.get("initContainers", []) + spec["containers"]
        self.containers = {each["name"]: each for each in containers}
        return containers

    def make_volume(self, volume):
        folder = self.pod / volume["name"]
        if "hostPath" in volume:
            folder = self.host / volume["hostPath"]["path"].lstrip("/")
        folder.mkdir(parents=True, exist_ok=True)
        if "configMap" in volume:
            config = self.release.get("configmap", volume["configMap"]["name"])
            for name, text in config["data"].items():
                (folder / name).write_text(text)
        return folder

    def enter(self, container, words, **options):
        root = self.pod / "root"
        mounts = [(self.volumes[each["name"]], each["mountPath"])
                  for each in container.get("volumeMounts", [])]
        mounts += [(self.pod / "account", ACCOUNT), ("/dev", "/dev"), ("/proc", "/proc")]
        for _, place in mounts:
            Path(f"{root}{place}").mkdir(parents=True, exist_ok=True)
        mounts.append((self.boot_id, "/proc/sys/kernel/random/boot_id"))
        env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "PATH": "/usr/local/bin:/bin",
               "KUBERNETES_SERVICE_PORT": self.kubectl.port}
        for source in container.get("envFrom", []):
            env |= self.release.variables(source["secretRef"]["name"])
        env |= {each["name"]: each.get("value", self.name) for each in container.get("env", [])}
        return self.box.start(["unshare", "--map-root-user", "--mount", "sh", "-c", ENTER, "enter",
                               root, *sum(mounts, ()), "--", "/bin/env", "-i",
                               *[f"{key}={value}" for key, value in env.items()], *words],
                              **options)

    def run(self, container, *words, code=0):
        return finish(self.enter(self.containers[container], words), code).out

    def ask_for_a_reboot(self):
        (self.host / "run/reboot-required").touch()
        return self

    def has_rebooted(self):
        return (self.state / "commands").exists()

    def node(self):
        return self.release.get("node", self.name)

    def is_cordoned(self):
        return "unschedulable" in self.node()["spec"]

    def row(self):
        rows = self.release.admin.lines("status", "--node", self.name, code=None)
        return rows[0] if rows and "state" in rows[0] else {"state": None, "detail": None}

    def await_row(self, state, words=""):
        until(lambda: (row := self.row())["state"] == state and words in (row["detail"] or ""))

    def events(self):
        events = json.loads(self.kubectl("get", "events", "--field-selector",
                                         f"involvedObject.name={self.name}", "-o", "json"))["items"]
        events.sort(key=lambda event: int(event["metadata"]["resourceVersion"]))
        return {event["reason"]: event["message"] for event in events}

    def add_pod(self, name, has_controller=True):
        """The owner is the Node, so that no garbage collector removes the pod."""
        owner = {"apiVersion": "v1", "kind": "Node", "name": self.name, "controller": True,
                 "uid": self.node()["metadata"]["uid"]}
        name = f"{self.name}-{name}"
        self.kubectl.create("v1", "Pod", {
            "name": name, "labels": {"app": name}, "ownerReferences": [owner] * has_controller},
            spec={"nodeName": self.name, "terminationGracePeriodSeconds": 0,
                  "containers": [{"name": "c", "image": "none"}]})
        self.kubectl.set_status("pod", name, phase="Running",
                                conditions=[{"type": "Ready", "status": "True"}])
        return name

    def add_protected_pod(self):
        name = self.add_pod("db")
        self.kubectl.create("policy/v1", "PodDisruptionBudget", {"name": f"{name}-budget"}, spec={
            "minAvailable": 1, "selector": {"matchExpressions": [
                {"key": "app", "operator": "In", "values": [name]}]}})
        self.kubectl.set_status("pdb", f"{name}-budget", observedGeneration=1, expectedPods=1,
                                disruptionsAllowed=0, currentHealthy=1, desiredHealthy=1)
        return name
