"""What only a fleet has: other nodes, elections, and clocks that disagree."""

import signal
import ssl
import threading
import time

import pytest

from cluster import ON_KUBERNETES, Cluster, FleetAgent
from harness import (ALICE, Agent, FakeClock, alive, finish, in_boot, needs_namespaces, needs_root,
                     now, text_of, until)
from node import fleet_node
from relay import Relay

ALLOWANCE = 4  # nodelock-fleetd(8)


@pytest.fixture
def own(box):
    """An agent with a cluster that the test may hurt."""
    return FleetAgent(box, Cluster(box)).start()


def expect_takeover(holder, taker, ttl, meanwhile=lambda: None):
    """Takes a hold on one node, and the lock after it on another: not early, and not stretched."""
    earliest = now() + ttl
    first = holder.acquire("x", "--ttl", ttl)
    latest = now() + ttl
    meanwhile()
    with taker.wire() as wire:
        while True:
            asked = now()
            wire.send("acquire", name="x", owner="taker")
            error, hold = wire.receive()[2:]
            if hold:
                break
            assert error["code"] == "unavailable" or asked < latest + ALLOWANCE, error
            time.sleep(0.05)
    assert now() >= earliest and hold["token"] > first
    assert taker.json("renew", "x", "--token", first, code=66)["error"]["cause"] == "expired"


def test_owners_are_scoped_to_their_node_and_tokens_rise_across_nodes(fleet):
    other = fleet.neighbour("other").start()
    token = fleet.acquire("x", "--owner", "job")
    assert "node fleet" in other.cli("acquire", "x", "--owner", "job", code=75).err
    other.cli("release", "x", "--owner", "job", code=65)
    assert "job@fleet" in other.cli("list").out and "node fleet" in other.cli("status", "x").out
    runs = [node.spawn("acquire", f"{node.node}{i}") for i in range(15) for node in (fleet, other)]
    tokens = {int(finish(run).out) for run in runs}
    assert len(tokens) == 30 and min(tokens) > token
    other.cli("release", "x", "--force")


@needs_root
def test_the_same_uid_on_another_node_is_a_stranger(fleet):
    token = fleet.acquire("x", uid=ALICE)
    fleet.neighbour("other").start().cli("release", "x", "--token", token, uid=ALICE, code=77)


def test_what_a_fleet_does_not_have_is_refused_clearly(fleet):
    for words in [["history"], ["watch"], ["acquire", "x", "--pid", "1"],
                  ["acquire", "x", "--this-boot"]]:
        assert "not available for fleet locks" in fleet.cli(*words, code=64).err
    assert "10s" in fleet.cli("acquire", "x", "--ttl", "9s", code=73).err


@needs_namespaces
def test_the_default_node_id_survives_a_new_hostname(fleet):
    def on(machine, hostname):
        (fleet.folder / "machine-id").write_text(machine * 32 + "\n")
        fleet.prefix = [*in_boot(fleet.folder, "any"), "unshare", "--uts", "sh", "-c",
                        f"mount --bind machine-id /etc/machine-id && hostname {hostname} && "
                        'exec "$@"', "sh"]
        fleet.restart()

    fleet.node = None
    on("a", "old")
    assert fleet.json("acquire", "x", "--owner", "job")["node"] == "old"
    on("a", "new")
    fleet.cli("renew", "x", "--owner", "job")
    on("b", "old")
    fleet.cli("renew", "x", "--owner", "job", code=65)


def test_waiters_on_many_nodes_are_served_in_order_and_the_vanished_leave(fleet):
    fleet.acquire("x")
    nodes = [fleet.neighbour(f"n{i}").start() for i in range(4)]
    runs = []
    for node in nodes:
        runs.append(node.spawn("run", "x", "--wait", "forever", "--", "sh", "-c",
                               f"echo {node.node} >>order"))
        fleet.await_waiters("x", len(runs))
    nodes[1].kill()
    fleet.await_waiters("x", 3)
    nodes[0].freeze()  # its turn comes while it is still thought present
    fleet.cli("release", "x", "--force")
    finish(runs[3])
    nodes[0].thaw()
    finish(runs[0])
    assert text_of(fleet.folder / "order").split() == ["n2", "n3", "n0"]


def test_a_20_s_hold_ends_on_time_while_the_leader_is_killed_again_and_again(own):
    stop, kills = threading.Event(), []

    def depose():
        while not stop.wait(2):
            leader = own.cluster.leader()
            own.cluster.kill(leader)
            own.cluster.leader()
            own.cluster.start(leader)
            kills.append(leader)

    killer = threading.Thread(target=depose)
    try:
        expect_takeover(own, own.neighbour("other").start(), 20, killer.start)
    finally:
        stop.set()
        killer.join()
    assert len(kills) >= 2


@pytest.mark.skipif(ON_KUBERNETES, reason="there, a node with a wrong clock gets no hold")
@pytest.mark.parametrize("skew", [3600, -3600])
def test_a_vanished_node_blocks_nobody_whatever_the_nodes_clocks_say(fleet, skew):
    nodes = [fleet.neighbour(name) for name in "ab"]
    for node, offset in zip(nodes, [skew, -skew]):
        (fleet.folder / node.node).mkdir()
        node.env = FakeClock(fleet.folder / node.node, offset).env
        node.start()
    expect_takeover(*nodes, 10, nodes[0].kill)


@pytest.mark.parametrize("skew", [3600, -3600])
def test_one_member_with_a_wrong_clock_does_no_harm(fleet, skew):
    taker = fleet.neighbour("taker")
    wrong, *right = fleet.cluster.members
    taker.urls = ",".join([Relay(wrong, skew).url] + [member.url for member in right])
    expect_takeover(fleet, taker.start(), 10)


def test_without_a_majority_of_clocks_there_is_no_guess(fleet):
    wrong, right, _ = fleet.cluster.members
    fleet.urls = f"{Relay(wrong, 3600).url},{right.url},http://127.0.0.1:1"
    fleet.restart()
    assert "agree on the time" in fleet.cli("acquire", "x", code=69).err
    fleet.urls = right.url  # it finds the other members by itself
    fleet.restart()
    fleet.acquire("x")


def test_a_write_whose_answer_is_lost_is_resolved(fleet):
    relay = Relay(fleet.cluster.members[0])
    fleet.urls = relay.url
    fleet.restart()
    fleet.cli("ping")
    relay.lose_next_write = True
    hold = fleet.json("acquire", "x")
    assert hold["created"] and not relay.lose_next_write
    relay.lose_next_write = True
    fleet.cli("release", "x", "--token", hold["token"])
    assert not relay.lose_next_write and fleet.acquire("x") == hold["token"] + 1


@pytest.mark.parametrize("fault", ["frozen agent", "partition"])
def test_a_holder_that_is_cut_off_stops_first(fleet, fault):
    holder = fleet.neighbour("holder")
    relays = [Relay(member) for member in fleet.cluster.members]
    holder.urls = ",".join(relay.url for relay in relays)
    run = holder.start().spawn("run", "x", "--ttl", "10s", "--", "sh", "-c",
                               "trap '' TERM; echo $$; exec sleep 600")
    pid = int(run.stdout.readline())
    if fault == "frozen agent":
        holder.freeze()
    for relay in relays:
        relay.cut = True
    fleet.call("acquire", name="x", owner="next", wait_ms=-1)
    assert not alive(pid)
    finish(run, 79)


def test_a_waiter_rides_out_an_election_and_a_frozen_member_but_not_a_lost_quorum(own):
    cluster, local = own.cluster, Agent(own.box).start()
    for name in "xy":
        own.acquire(name, "--owner", "first")
    other = own.neighbour("other").start()
    lucky, unlucky = (other.spawn("acquire", name, "--wait", "forever") for name in "xy")
    for name in "xy":
        own.await_waiters(name, 1)
    leader = cluster.leader()
    cluster.kill(leader)
    cluster.leader()
    cluster.start(leader)
    until(lambda: cluster.status(leader).get("leader"))
    cluster.members[0].process.send_signal(signal.SIGSTOP)
    until(lambda: own.cli("release", "x", "--owner", "first", code=None).returncode in (0, 66))
    finish(lucky)
    assert unlucky.poll() is None

    cluster.kill(cluster.members[1])
    asked = [own.spawn(*words) for words in
             [["acquire", "z"], ["status", "x"], ["status", "z", "--free"], ["list"], ["ping"]]]
    for process in asked + [unlucky]:
        finish(process, 69)
    local.acquire("x")
    cluster.members[0].process.send_signal(signal.SIGCONT)
    until(lambda: own.cli("status", "x", code=None).returncode == 0)
    own.cli("status", "z", code=66)


def test_ended_holds_leave_etcd(fleet):
    for i in range(5):
        fleet.cli("run", f"x{i}", "--", "true")
    fleet.acquire("abandoned", "--ttl", "10s")
    fleet.restart("--keep-ended", "1s")
    until(lambda: fleet.cluster.keys(fleet.key_prefix) == [fleet.key_prefix + "next-token"])
    assert fleet.acquire("x0") == 7


def test_tls_with_a_client_certificate_and_a_password(box):
    def certificate(name, *options):
        box.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                 "-nodes", "-keyout", f"{name}.key", "-out", f"{name}.pem", *options])

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    certificate("ca", "-subj", "/O=ca")
    certificate("stranger", "-subj", "/O=stranger")
    certificate("etcd", "-subj", "/O=etcd", *signed)
    certificate("node", "-subj", "/O=node", *signed)
    tls = ssl.create_default_context(cafile=box.folder / "ca.pem")
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # these certificates state no key usage
    tls.load_cert_chain(box.folder / "node.pem", box.folder / "node.key")
    cluster = Cluster(box, 3, ["--cert-file", "etcd.pem", "--key-file", "etcd.key",
                               "--client-cert-auth", "--trusted-ca-file", "ca.pem"], tls)
    cluster.post("auth/user/add", {"name": "root", "password": "s3:cret"})
    cluster.post("auth/role/add", {"name": "root"})
    cluster.post("auth/user/grant", {"user": "root", "role": "root"})
    cluster.post("auth/enable", {})
    (box.folder / "good").write_text("root:s3:cret\r\n")
    (box.folder / "bad").write_text("root:guess\n")

    def agent(name, ca="ca.pem", client="node", credentials="good"):
        return FleetAgent(box, cluster, name).start(
            "--etcd-ca", ca, "--etcd-cert", f"{client}.pem", "--etcd-key", f"{client}.key",
            "--etcd-credentials", credentials)

    holder, other = agent("holder"), agent("other")
    until(lambda: holder.cli("acquire", "x", "--owner", "o", code=None).returncode == 0)
    waiter = other.spawn("acquire", "x", "--wait", "forever")
    holder.await_waiters("x", 1)
    holder.cli("release", "x", "--owner", "o")
    finish(waiter)
    (box.folder / "other.pem").write_text((box.folder / "stranger.pem").read_text())
    for name, wrong, names in [("a", {"ca": "other.pem"}, "certificate"),
                               ("b", {"client": "stranger"}, "https://"),
                               ("c", {"credentials": "bad"}, "authentication failed")]:
        refused = agent(name, **wrong)
        refused.cli("ping", "--agent-timeout", "200ms", code=69)
        until(lambda: names in refused.log())
        assert "guess" not in refused.log()
        if "ca" in wrong:
            (box.folder / "other.pem").write_text((box.folder / "ca.pem").read_text())
            until(lambda: refused.cli("ping", code=None).returncode == 0)
        refused.stop()


@needs_namespaces
def test_a_reboot_never_waits_for_one_lock_while_it_holds_the_other(fleet):
    node = fleet_node(fleet, "node", "--lock-release-delay", "10m")
    fleet.acquire("reboot/web", "--slots", "1", "--owner", "peer")
    assert "peer" in node.once("--lock-wait", "1s", code=75)
    assert "peer" in node.status(code=75)["summary"]
    assert node.agent.lines("history") == []

    fleet.cli("release", "reboot/web", "--owner", "peer")
    node.agent.acquire("reboot", "--shared", "--owner", "job", "--ttl", "10m")
    coordinator = node.spawn("--once")
    node.agent.await_waiters("reboot", 1)
    fleet.acquire("reboot/web", "--slots", "1", "--owner", "peer")
    node.agent.cli("release", "reboot", "--owner", "job")
    until(lambda: node.agent.kinds("reboot") == ["acquired", "released"] * 2)  # it backed off
    fleet.cli("release", "reboot/web", "--owner", "peer")
    finish(coordinator)
    node.boot()
    node.fleet.restart()
    assert not fleet.holds("reboot/web")[0]["releasing"]
    node.once()
    assert fleet.holds("reboot/web")[0]["releasing"] and node.trail() == ["reboot"]


@needs_namespaces
@pytest.mark.parametrize("on_expiry", ["free", "halt"])
def test_ten_nodes_roll_two_at_a_time_while_one_never_returns(fleet, on_expiry):
    nodes = [fleet_node(fleet, f"n{i}", "--concurrency", "2", "--lock-ttl", "15s",
                        "--on-expiry", on_expiry) for i in range(10)]
    lost, *others = nodes
    lost.once()
    lost.fleet.kill()
    down, most_down, codes = set(), [0], {}
    # With a halt to show, the last nodes get their sentinels only once it has come.
    late = others[5:] if on_expiry == "halt" else []

    def roll(node):
        if node in late:
            until(lambda: fleet.cli("wait", "reboot/web", code=None).returncode == 81)
        codes[node] = node.run("--once", code=None).returncode
        if codes[node] == 0:
            down.add(node)
            node.boot()
            node.fleet.restart()
            most_down[0] = max(most_down[0], len(down), len(fleet.holds("reboot/web")))
            down.remove(node)
            node.once()

    threads = [threading.Thread(target=roll, args=(node,)) for node in others]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert most_down[0] == 2
    assert all(node.trail() == ["reboot"] * (codes[node] == 0) for node in others)
    if on_expiry == "halt":
        assert set(codes.values()) == {0, 81} and all(codes[node] == 81 for node in late)
        fleet.cli("resume", "reboot/web")
        late[0].once()
    else:
        assert set(codes.values()) == {0}
        fleet.cli("wait", "reboot/web")
