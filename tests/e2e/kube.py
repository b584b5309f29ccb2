"""A real kube-apiserver on loopback, and fleet agents that keep their locks there."""

import json
import ssl
import urllib.request
import uuid

import pytest

from cluster import DIRECT, Cluster, FleetAgent, free_port
from harness import until


class Kubernetes:
    def __init__(self, box, flags=(), port=None):
        self.box, self.port, self.flags = box, port or free_port(), flags
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca, self.token = box.folder / "certs/apiserver.crt", box.folder / "admin.token"
        self.etcd = Cluster(box, 1)
        self.token.write_text("secret\n")
        (box.folder / "tokens").write_text("secret,admin,1,system:masters\n")
        box.run("openssl genrsa -out accounts.key 2048".split())
        self.admin = self.kubeconfig("admin", "secret")
        self.start()

    def start(self):
        self.process = self.spawn(
            "kube-apiserver", "--etcd-servers", self.etcd.urls(),
            "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1",
            "--endpoint-reconciler-type", "none", "--secure-port", self.port,
            "--cert-dir", "certs", "--token-auth-file", "tokens",
            "--allow-privileged",
            "--authorization-mode", "RBAC", "--service-cluster-ip-range", "10.0.2.96/28",
            "--service-account-key-file", "accounts.key",
            "--service-account-signing-key-file", "accounts.key",
            "--service-account-issuer", "nodelock-test", *self.flags)
        until(lambda: self("get", "--raw", "/readyz", code=None) == "ok", 180)

    def start_controllers(self, *flags):
        self.spawn("kube-controller-manager", "--kubeconfig", self.admin["KUBECONFIG"],
                   "--secure-port", "0", "--leader-elect=false", "--root-ca-file", self.ca,
                   "--service-account-private-key-file", "accounts.key", *flags)

    def spawn(self, program, *words):
        with open(self.box.folder / f"{program}.log", "a") as log:
            return self.box.start([program, *words], stdout=log, stderr=log)

    def kubeconfig(self, name, token):
        server = {"server": self.url, "certificate-authority": str(self.ca)}
        (self.box.folder / name).write_text(json.dumps({
            "clusters": [{"name": "c", "cluster": server}], "current-context": "c",
            "users": [{"name": "u", "user": {"token": token}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}]}))
        return {"KUBECONFIG": str(self.box.folder / name), "HOME": str(self.box.folder),
                "no_proxy": "*"}

    def __call__(self, *words, **options):
        return self.box.run(["kubectl", *words], env=self.admin, **options).out

    def get(self, path):
        tls = ssl.create_default_context(cafile=self.ca)
        opener = urllib.request.build_opener(DIRECT, urllib.request.HTTPSHandler(context=tls))
        request = urllib.request.Request(self.url + path, None, {"Authorization": "Bearer secret"})
        return opener.open(request).read().decode()

    def create(self, version, kind, metadata, **rest):
        self("create", "-f", "-", input=json.dumps(
            {"apiVersion": version, "kind": kind, "metadata": metadata, **rest}))

    def set_status(self, kind, name, *words, **status):
        self("patch", kind, name, *words, "--subresource", "status", "--type", "merge",
             "-p", json.dumps({"status": status}))


def about_etcd(*_):
    pytest.skip("this test is about etcd itself")


class NoEtcd:
    __getattr__ = about_etcd


class KubernetesAgent(FleetAgent):
    def __init__(self, box, kubernetes, name="fleet", namespace=None):
        super(FleetAgent, self).__init__(box, name)
        self.kubernetes, self.node, self.namespace = kubernetes, name, namespace
        self.url, self.token = kubernetes.url, kubernetes.token
        self.cluster, self.key_prefix = NoEtcd(), ""
        if not namespace:
            self.namespace = f"n{uuid.uuid4().hex[:8]}"
            kubernetes("create", "namespace", self.namespace)

    urls = property(about_etcd, about_etcd)

    def neighbour(self, name):
        return KubernetesAgent(self.box, self.kubernetes, name, self.namespace)

    def leases(self):
        return json.loads(self.kubernetes("get", "leases", "-n", self.namespace, "-o", "json"))[
            "items"]

    def command(self):
        return [*self.prefix, self.agent_bin / "nodelock-fleetd", "--socket", self.socket,
                "--kubernetes", self.url, "--kubernetes-ca", self.kubernetes.ca,
                "--kubernetes-token", self.token, "--namespace", self.namespace,
                *(["--node", self.node] if self.node else []), "--socket-mode", "0666",
                "--config", "/dev/null", *self.flags]
