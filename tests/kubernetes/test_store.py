"""What only the store in Kubernetes has. tests/kubernetes/run also runs the fleet's tests on it."""

import json
import re
import ssl
import threading
import time
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import FakeClock, finish, until
from kube import Kubernetes, KubernetesAgent
from node import fleet_node
from test_released import SAMPLES, assert_has

VERBS = ["get", "list", "watch", "create", "update", "patch", "delete"]


def test_the_model_agrees_with_the_api_server(fleet, kubernetes):
    fleet.box.run(["nodelock-api-check", kubernetes.url, kubernetes.ca, kubernetes.token,
                   fleet.namespace])


def test_kubectl_shows_who_holds_what(fleet, kubernetes):
    fleet.acquire("Reboot/DB ü", "--owner", "job")
    fleet.acquire("reboot/db", "--owner", "other")
    table = kubernetes("get", "leases", "-n", fleet.namespace)
    assert sorted(re.findall(r"nodelock-lock-reboot-db-\w+ +(\S+)", table)) \
        == ["job@fleet", "other@fleet"]


@pytest.mark.parametrize("skew", [3600, -5])
def test_two_clocks_that_differ_grant_nothing_but_let_a_hold_go(fleet, skew):
    clock = FakeClock(fleet.folder)
    fleet.env = clock.env
    fleet.restart()
    token = fleet.acquire("x")
    fleet.acquire("y", "--owner", "job")
    clock.step_to(skew)
    assert len(re.findall(r"\d\d:\d\d:\d\d UTC", fleet.cli("acquire", "z", code=69).err)) == 2
    fleet.cli("release", "x", "--token", token)
    fleet.cli("release", "y", "--owner", "job")
    assert fleet.neighbour("right").start().lines("list") == []


def test_a_waiter_outlasts_a_restart_of_the_api_server(box):
    server = Kubernetes(box)
    holder = KubernetesAgent(box, server).start()
    token = holder.acquire("x")
    other = holder.neighbour("other").start()
    server.process.kill()
    server.process.wait()
    holder.cli("status", "x", code=69)
    server.start()
    waiters = [agent.spawn("run", "x", "--wait", "forever", "true") for agent in (holder, other)]
    holder.await_waiters("x", 2)
    holder.cli("release", "x", "--token", token)
    for waiter in waiters:
        finish(waiter)


def account_with(fleet, verbs):
    kubectl, here = fleet.kubernetes, ("-n", fleet.namespace)
    kubectl("create", "serviceaccount", "agent", *here)
    kubectl("create", "role", "agent", "--resource=leases", f"--verb={','.join(verbs)}", *here)
    kubectl("create", "rolebinding", "agent", "--role=agent",
            f"--serviceaccount={fleet.namespace}:agent", *here)
    return kubectl("create", "token", "agent", *here)


@pytest.mark.parametrize("verb, words", [("get", "status x"), ("list", "list"),
                                         ("create", "acquire x"), ("update", "acquire x")])
def test_a_role_that_lacks_a_verb_gives_77(fleet, verb, words):
    fleet.token = fleet.folder / "token"
    fleet.token.write_text(account_with(fleet, set(VERBS) - {verb}))
    fleet.restart()
    assert f"cannot {verb} " in fleet.cli(*words.split(), code=77).err


def test_a_refusal_of_what_has_worked_is_an_outage_that_ends_no_job(fleet, kubernetes):
    """That is how an API server answers until it has loaded its roles."""
    fleet.token = fleet.folder / "token"
    fleet.token.write_text(account_with(fleet, VERBS))
    fleet.restart()
    job = fleet.spawn("run", "x", "--ttl", "2m", "sh", "-c", "until [ -e end ]; do sleep 0.1; done")
    until(lambda: fleet.holds("x"))
    binding = kubernetes("get", "rolebinding", "agent", "-n", fleet.namespace, "-o", "json")
    kubernetes("delete", "-f", "-", input=binding)
    refused = until(lambda: (asked := fleet.cli("status", "x", code=None)).returncode and asked)
    assert refused.returncode == 69 and "cannot get" in refused.err
    kubernetes("create", "-f", "-", input=binding)
    until(lambda: fleet.cli("status", "x", code=None).returncode == 0)
    (fleet.folder / "end").touch()
    finish(job)


def test_a_full_quota_gives_73_and_a_missing_namespace_fails_the_ping(fleet, kubernetes):
    fleet.acquire("x")
    here, leases = ("-n", fleet.namespace), "count/leases.coordination.k8s.io"
    kubernetes("create", "quota", "few", f"--hard={leases}=1", *here)
    kubernetes.set_status("quota", "few", *here, hard={leases: "1"}, used={leases: "1"})
    until(lambda: fleet.cli("acquire", f"y{time.time()}", code=None).returncode == 73)
    nowhere = KubernetesAgent(fleet.box, kubernetes, "lost", "typo").start()
    assert "typo" in nowhere.cli("ping", code=69).err


def test_a_renewal_keeps_other_peoples_labels(fleet, kubernetes):
    token = fleet.acquire("x")
    for verb in ["label", "annotate"]:
        kubernetes(verb, "leases", "-n", fleet.namespace, "-l", "nodelock/kind=lock", "team=a")
    fleet.cli("renew", "x", "--token", token, "--ttl", "1h")
    lock, = [lease["metadata"] for lease in fleet.leases() if "-lock-" in lease["metadata"]["name"]]
    assert lock["labels"]["team"] == lock["annotations"]["team"] == "a"


def test_a_token_may_be_replaced(fleet):
    fleet.token = fleet.folder / "token"
    fleet.token.write_text("expired")
    fleet.restart()
    assert "401" in fleet.cli("ping", code=69).err
    fleet.token.write_text(f"\ufeff{account_with(fleet, VERBS)}\r\n")
    fleet.cli("run", "x", "true")


def test_too_many_requests_are_retried_after_the_pause(fleet, kubernetes):
    tls, refusals = ssl.create_default_context(cafile=kubernetes.ca), []

    class Shedding(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if "watch=" in self.path or (self.command == "PUT" and len(refusals) < 2):
                refusals.extend([time.time()] * (self.command == "PUT"))
                status, text = 429, b"Too many requests, please try again later."
            else:
                server = HTTPSConnection("127.0.0.1", kubernetes.port, context=tls)
                server.request(self.command, self.path, body, dict(self.headers))
                status, text = (answer := server.getresponse()).status, answer.read()
            self.send_response(status)
            self.send_header("Retry-After", "1" if self.command == "PUT" else "0")
            self.end_headers()
            self.wfile.write(text)

        do_GET = do_PUT = do_POST = do_PATCH = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Shedding) as front:
        threading.Thread(target=front.serve_forever, daemon=True).start()
        fleet.url = f"http://127.0.0.1:{front.server_port}"
        fleet.restart()
        fleet.acquire("x", "--wait", "1m")
        front.shutdown()
    assert refusals[1] - refusals[0] >= 1


def test_past_the_size_of_an_object_a_request_gets_73(fleet):
    with fleet.wire() as wire:
        for i in range(200):
            wire.send("acquire", name="x", owner=f"o{i}", mode="shared", reason="r" * 1000)
            if error := wire.receive()[2]:
                break
    assert error["code"] == "limit" and i > 50
    fleet.cli("release", "x", "--owner", "o0")


def test_a_row_goes_with_its_node(fleet, admin, kubernetes):
    name = f"{fleet.namespace}-node"
    kubernetes.create("v1", "Node", {"name": name})
    node = fleet_node(fleet, name.upper(), "--on-expiry", "keep")
    node.once()
    node.fleet.kill()
    kubernetes("delete", "node", name)
    until(lambda: "it has no row" in admin.row(name.upper())["detail"])
    assert len(fleet.holds("reboot/web")) == 1
    assert name not in json.dumps([lease["metadata"].get("ownerReferences")
                                   for lease in fleet.leases()])


def test_ended_holds_leave_no_lease(fleet):
    fleet.restart("--keep-ended", "1s")
    fleet.cli("run", "x", "true")
    until(lambda: sorted(lease["metadata"]["labels"]["nodelock/kind"] for lease in fleet.leases())
          == ["bell", "counter"])


def test_the_leases_of_0_3(fleet, admin):
    sample = json.loads((SAMPLES / "0.3/leases.json").read_text())
    fleet.stop()
    for lease in sample["leases"]:
        fleet.kubernetes("apply", "-n", fleet.namespace, "-f", "-", input=json.dumps(lease))
    fleet.start("--max-ttl", "36000d")
    assert_has(fleet.lines("list"), sample["list"])
    assert "bad kernel" in admin("status", "--all", code=None).err
    assert fleet.acquire("new") > max(hold["token"] for hold in sample["list"])
