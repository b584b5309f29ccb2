"""The installed chart at work, with pods that no kubelet runs."""

import fcntl
import shutil
from urllib.request import build_opener

import pytest

from cluster import DIRECT
from harness import BIN, Sandbox, finish, until
from pod import Machine, Release, collect_image

QUICK = {"period": "1s"}


@pytest.fixture(scope="session")
def image(kubernetes):
    return collect_image(Sandbox(kubernetes.box.folder), BIN)


@pytest.fixture
def release(box, kubernetes, image):
    yield Release(box, kubernetes, image)
    for log in box.folder.glob("*/log"):
        print(log.read_text())


def test_a_reboot_goes_by_the_node_and_tells_of_each_step(release):
    label = "node.kubernetes.io/exclude-from-external-load-balancers"
    release.install({
        "hooks": {"healthy": {"10-mine": "\ufeff#!/bin/sh\r\ntouch /var/lib/nodelock/mine\r\n"}},
        "configuration": QUICK | {"annotateNodes": True, "preRebootNodeLabels": [f"{label}=true"],
                                  "postRebootNodeLabels": [f"{label}-"]}})
    machine = Machine(release).start()
    machine.await_row("idle")
    machine.run("metrics", *machine.containers["metrics"]["readinessProbe"]["exec"]["command"])
    for path, series in [("metrics", 'state{state="idle"} 1'), ("fleet", "fleet_up 1")]:
        answer = build_opener(DIRECT).open(f"http://127.0.0.1:{machine.port}/{path}")
        assert series in answer.read().decode()

    pod = machine.add_pod("web")
    until(machine.ask_for_a_reboot().has_rebooted)
    about = machine.node()["metadata"]
    assert machine.is_cordoned() and about["labels"] == {label: "true"}
    assert "weave.works/kured-reboot-in-progress" in about["annotations"]
    release.kubectl("get", "pod", pod, code=1)

    machine.boot(ready="False").start().await_row("recovering")
    assert machine.is_cordoned()
    machine.set_ready("True")
    machine.await_row("idle")
    about = machine.node()["metadata"]
    assert not machine.is_cordoned() and "labels" not in about and (machine.state / "mine").exists()
    assert list(about["annotations"]) == ["weave.works/kured-most-recent-reboot-needed"]
    assert list(machine.events()) == ["RebootDraining", "RebootDrained", "RebootBack",
                                      "RebootHealthy"]
    machine.set_ready("False")
    machine.await_row("down", "the Node is not Ready")


def test_a_node_that_never_gets_ready_fails_and_can_be_rebooted_again(release):
    release.install({"configuration": QUICK, "settings": {"health-wait": "2s"}})
    machine = Machine(release).ask_for_a_reboot().start()
    until(machine.has_rebooted)
    machine.boot(ready="False").start().await_row("failed", "the Node is not Ready")
    until(lambda: "not Ready" in machine.events().get("RebootFailed", ""))
    release.admin("request", "--node", machine.name, "--now")
    until(machine.has_rebooted)


def test_a_bare_pod_and_the_hosts_packages_defer_the_reboot_before_any_cordon(release):
    release.install({"configuration": QUICK})
    machine = Machine(release).ask_for_a_reboot()
    pod = machine.add_pod("bare", has_controller=False)
    machine.start().await_row("deferred", f"default/{pod}")
    dpkg = machine.host / "var/lib/dpkg"
    dpkg.mkdir()
    with open(dpkg / "lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        release.kubectl("delete", "pod", pod)
        machine.await_row("deferred", "packages are being changed")
        (dpkg / "status").write_text("Package: linux-image-9\nStatus: install ok half-configured\n")
    machine.await_row("deferred", "half-configured")
    assert not machine.is_cordoned() and machine.events() == {}


def test_a_new_kernel_on_the_host_asks_for_a_reboot(release):
    release.install({"configuration": QUICK | {"rebootSentinel": ""}})
    machine = Machine(release).start()
    machine.await_row("idle")
    (machine.host / "boot").mkdir()
    (machine.host / "boot/vmlinuz-99.0.0-1-amd64").write_text("kernel")
    until(machine.has_rebooted)


def test_an_upgrade_turns_force_off_and_the_blocked_drain_names_its_budget(release):
    values = QUICK | {"drainTimeout": "8s"}
    release.install({"configuration": values | {"forceReboot": True}})
    release.install({"configuration": values})
    machine = Machine(release).ask_for_a_reboot()
    pod = machine.add_protected_pod()
    words = f"the budget default/{pod}-budget allows no eviction of the pod {pod}"
    machine.start().await_row("preparing", words)
    until(lambda: words in machine.events().get("RebootCalledOff", ""))
    assert not machine.has_rebooted()


def test_labels_make_groups_and_canaries(release):
    role = "node-role.kubernetes.io/control-plane"
    release.install({"configuration": QUICK | {"concurrency": 3}, "limitLabels": {role: 1},
                     "canaryLabel": "stage=first"})
    first = [Machine(release, {role: "", "stage": "first"}).ask_for_a_reboot() for _ in "ab"]
    last = Machine(release, {"stage": "last"}).ask_for_a_reboot()
    until(first[0].start().has_rebooted)
    first[1].start().await_row("deferred", first[0].name)
    assert first[1].row()["groups"] == ["default", "control-plane", "canary"]
    last.start().await_row("deferred", "canary")
    first[0].boot().start()
    until(first[1].has_rebooted)
    assert not last.has_rebooted()
    first[1].boot().start()
    until(last.has_rebooted)
    release.kubectl("label", "node", first[0].name, f"{role}-")
    until(lambda: first[0].row()["groups"] == ["default", "canary"])


@pytest.mark.parametrize("returns", [False, True])
def test_the_slot_of_a_deleted_node_is_freed(release, returns):
    release.install({"configuration": QUICK, "onExpiry": "halt"})
    gone = Machine(release).ask_for_a_reboot().start()
    until(gone.has_rebooted)
    gone.boot()
    release.kubectl("delete", "node", gone.name)
    gone.await_row("rebooting", "it has no row")
    other = Machine(release, name=gone.name if returns else None).start()
    until(lambda: release.agent.holds("reboot/default") == [])
    until(other.ask_for_a_reboot().has_rebooted)


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_a_node_that_has_lost_its_state_is_uncordoned(release, is_forgotten):
    release.install({"configuration": QUICK})
    machine = Machine(release).ask_for_a_reboot().start()
    until(machine.has_rebooted)
    shutil.rmtree(machine.boot().state)
    if is_forgotten:
        release.admin("forget", machine.name)
    machine.start().await_row("idle")
    assert not machine.is_cordoned() and release.agent.holds("reboot/default") == []


def test_an_uninstall_lifts_our_cordons_and_no_others(release):
    release.install({"configuration": QUICK})
    machine, other = Machine(release).ask_for_a_reboot(), Machine(release)
    release.kubectl("cordon", other.name)
    machine.add_protected_pod()
    machine.start().await_row("preparing", "budget")
    uninstall = release.helm("uninstall", "nodelock", "--wait")
    machine.boot()
    job = until(lambda: release.get("jobs")["items"])[0]
    container, = other.prepare(job["spec"]["template"]["spec"])
    other.run("uncordon", *container["command"])
    assert not machine.is_cordoned() and other.is_cordoned()
    assert release.get("daemonsets")["items"] == []
    now = job["metadata"]["creationTimestamp"]
    met = [{"type": each, "status": "True"} for each in ["SuccessCriteriaMet", "Complete"]]
    release.kubectl.set_status(
        "job", job["metadata"]["name"], "-n", release.namespace, startTime=now, completionTime=now,
        conditions=met)
    finish(uninstall)
