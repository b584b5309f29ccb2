"""The fleet agent, when etcd or the other agents are not as they should be."""

import threading

import pytest

from cluster import Cluster, FleetAgent, Member
from harness import BIN, SANITIZED, alive, finish, until
from relay import Relay, through_relays


def test_the_model_of_etcd_answers_as_the_real_one_does(box):
    assert "agree" in box.run(["nodelock-model-check", Cluster(box, 1).urls()]).out


def test_clocks_that_all_disagree_give_no_time(fleet):
    fleet.acquire("x", "--ttl", "10m")
    other = fleet.neighbour("other")
    relays = through_relays(other)
    relays[0].skew = -7200
    other.start().cli("acquire", "x", code=75)
    relays[0].skew, relays[2].skew = 7200, 900
    until(lambda: other.cli("acquire", "x", code=None).returncode == 69 or not fleet.holds("x"))
    assert "agree on the time" in other.cli("acquire", "x", code=69).err


@pytest.mark.skipif(SANITIZED, reason="it takes half a minute, and adds no code path")
def test_a_run_that_is_cut_off_stops_first_though_the_members_clocks_run_fast(fleet):
    holder, taker = fleet.neighbour("holder"), fleet.neighbour("taker")
    cut, others = through_relays(holder), through_relays(taker)
    for relay in cut + others:
        relay.rate = 1.18
    taker.start()
    run = holder.start().spawn("run", "x", "--ttl", "40s", "sh", "-c",
                               "trap '' TERM; echo $$; exec sleep 600")
    pid = int(run.stdout.readline())
    for relay in cut:
        relay.cut = True
    taker.call("acquire", name="x", owner="next", wait_ms=-1)
    assert not alive(pid)
    finish(run, 79)


def test_a_url_of_another_cluster_is_never_used(fleet):
    stranger = Cluster(fleet.box, 1)
    fleet.acquire("x")
    other = fleet.neighbour("other")
    relays = [Relay(member) for member in fleet.cluster.members[:2]]
    other.urls = ",".join([stranger.urls()] + [relay.url for relay in relays])
    other.start().cli("acquire", "x", code=75)
    for relay in relays:
        relay.cut = True
    other.cli("acquire", "x", code=69)
    assert stranger.keys("/") == []


def test_a_nodes_limits_cut_no_other_nodes_hold(fleet):
    hold = fleet.json("acquire", "x", "--ttl", "1h")
    strict = fleet.neighbour("strict").start("--max-ttl", "10s", "--policy", "x max-hold=10s")
    strict.cli("acquire", "x", code=75)
    strict.cli("acquire", "y", "--ttl", "1h", code=73)
    assert strict.json("renew", "x", "--token", hold["token"])["deadline_unix_ms"] \
        == strict.lines("list")[0]["deadline_unix_ms"] == hold["deadline_unix_ms"]


def test_two_running_agents_never_pass_for_one_holder(fleet):
    token = fleet.acquire("x", "--owner", "deploy")
    clone = fleet.neighbour("clone")
    clone.node = fleet.node
    clone.start()
    for verb in ["acquire", "renew", "status", "release"]:
        assert "--node" in clone.cli(verb, "x", "--owner", "deploy", code=65).err
    clone.acquire("y", "--owner", "deploy")
    assert "--node" in fleet.cli("acquire", "y", "--owner", "deploy", code=65).err

    fleet.freeze()
    assert clone.acquire("x", "--owner", "deploy") == token
    fleet.thaw()
    assert "--node" in fleet.cli("renew", "x", "--owner", "deploy", code=65).err
    clone.kill()
    fleet.cli("renew", "x", "--owner", "deploy")


def test_a_distant_node_takes_and_keeps_a_lock_while_near_ones_are_busy(fleet):
    far = fleet.neighbour("far")
    through_relays(far, delay=0.12)
    far.start()
    stop = threading.Event()

    def churn(calls):
        with fleet.wire() as wire:
            while not stop.is_set():
                wire.many(calls)

    other = {"name": "other", "owner": "o"}
    threads = [threading.Thread(target=churn, args=(calls,)) for calls in [
        [("acquire", other), ("release", other)],
        [("acquire", {"name": "x", "owner": "o", "wait_ms": 20})]]]
    try:
        threads[0].start()
        token = far.acquire("x")
        threads[1].start()
        for _ in range(5):
            far.cli("renew", "x", "--token", token)
    finally:
        stop.set()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()


def test_a_hand_over_costs_the_same_for_a_short_and_a_long_queue(fleet):
    def bytes_for_hand_overs(name, length):
        node = fleet.neighbour(name)
        relays = through_relays(node)
        token = node.start().acquire(name)
        wires = [node.wire() for _ in range(-(-length // 60))]
        for i in range(length):
            wires[i // 60].send("acquire", name=name, owner=f"{i:03}", wait_ms=-1)
            if i % 60 == 59 or i == length - 1:
                fleet.await_waiters(name, i + 1)
        before = sum(relay.received for relay in relays)
        for i in range(10):
            node.call("release", name=name, token=token)
            hold = wires[0].result()
            assert hold["owner"] == f"{i:03}"
            token = hold["token"]
        return sum(relay.received for relay in relays) - before

    assert bytes_for_hand_overs("long", 120) < 1.5 * bytes_for_hand_overs("few", 12) < 300_000


@pytest.mark.skipif(SANITIZED, reason="it takes minutes under ASan")
def test_a_record_never_grows_past_what_etcd_takes(fleet):
    wires = [fleet.wire() for _ in range(60)]
    for batch in range(9):
        for i, wire in enumerate(wires):
            wire.send("acquire", name="x", owner=f"{batch}/{i}", mode="shared", reason="\1" * 1024)
        if codes := {error["code"] for error in (wire.receive()[2] for wire in wires) if error}:
            break
    assert codes == {"limit"}
    fleet.cli("release", "x", "--token", fleet.holds("x")[0]["token"])
    fleet.acquire("y")


def test_over_its_quota_etcd_is_still_read_and_its_alarm_is_named(box):
    cluster = Cluster(box, 1, ["--quota-backend-bytes", 1 << 20])
    agent = FleetAgent(box, cluster).start()
    token = agent.acquire("x")
    with pytest.raises(OSError):
        for _ in range(10_000):
            cluster.put("ballast", "b" * 100_000)
    for words in [["acquire", "y"], ["renew", "x", "--token", token], ["acquire", "x", "-w", "1h"]]:
        assert "NOSPACE" in agent.cli(*words, code=74).err
    assert agent.json("status", "x")["holds"][0]["token"] == agent.lines("list")[0]["token"]
    agent.cli("status", "y", code=66)


@pytest.mark.parametrize("value", ["{", '{"format":2}', '{"format":1,"holds":[{"token":-1}]}'])
def test_a_damaged_key_fails_only_its_lock(fleet, value):
    fleet.acquire("good")
    fleet.cluster.put(f"{fleet.key_prefix}locks/bad", value)
    listing = fleet.cli("list", "--names")
    assert listing.out == "good\n" and "locks/bad" in listing.err
    assert "locks/bad" in fleet.cli("acquire", "bad", code=74).err
    fleet.cli("metrics")


@pytest.mark.skipif(SANITIZED, reason="ASan has a getaddrinfo of its own")
def test_a_slow_lookup_of_one_member_stops_nothing(fleet):
    fleet.urls = ",".join(["http://slow.invalid:2379"] + [m.url for m in fleet.cluster.members[1:]])
    fleet.env = {"LD_PRELOAD": str(BIN / "libslow_lookup.so")}
    fleet.restart()
    fleet.cli("run", "x", "--ttl", "10s", "sleep", "11")


def test_two_of_three_members_can_be_replaced(box):
    cluster = Cluster(box)
    agent = FleetAgent(box, cluster).start()
    token = agent.acquire("x")

    def change(path, body):
        try:
            return cluster.post(f"cluster/member/{path}", body)
        except OSError:  # etcd wants its members to have been healthy for five seconds
            return None

    for name in ["new1", "new2"]:
        old, new = cluster.members.pop(1), Member(name, "http")
        old_id = until(lambda: cluster.status(old))["header"]["member_id"]
        until(lambda: change("remove", {"ID": old_id}))
        cluster.kill(old)
        until(lambda: change("add", {"peerURLs": [new.peer_url]}))
        cluster.members.append(new)
        cluster.start(new, "--initial-cluster-state", "existing")
        until(lambda: cluster.status(new).get("leader"))
    until(lambda: agent.cli("renew", "x", "--token", token, code=None).returncode == 0)
    agent.restart()
    until(lambda: agent.cli("renew", "x", "--token", token, code=None).returncode == 0)
    cluster.kill(cluster.members[0])
    until(lambda: agent.cli("renew", "x", "--token", token, code=None).returncode == 0)


def test_authentication_can_be_turned_on_and_changed_without_an_outage(box):
    cluster = Cluster(box, 1)
    for name in ["root", "reader"]:
        cluster.post("auth/user/add", {"name": name, "password": "right"})
        cluster.post("auth/role/add", {"name": name})
        cluster.post("auth/user/grant", {"user": name, "role": name})
    cluster.post("auth/role/grant", {"name": "reader", "perm": {
        "permType": "READ", "key": "Lw==", "range_end": "MA=="}})

    def agent(name, credentials):
        (box.folder / name).write_text(credentials)
        return FleetAgent(box, cluster, name).start("--etcd-credentials", name)

    early = agent("early", "root:right")
    token = early.acquire("x")
    cluster.post("auth/enable", {})
    early.cli("renew", "x", "--token", token)

    reader = agent("reader", "reader:right")
    assert "permission denied" in reader.cli("acquire", "y", code=77).err
    reader.cli("status", "x")

    logins = cluster.counter("grpc_server_started_total", grpc_method="Authenticate")
    wrong = agent("wrong", "root:wrong")
    assert "authentication failed" in wrong.cli("ping", code=77).err
    assert cluster.counter("grpc_server_started_total", grpc_method="Authenticate") < logins + 10
    (box.folder / "wrong").write_text("root:right\n")
    wrong.cli("status", "x")


@pytest.mark.parametrize("flags, names", [
    ("--etcd-ca junk", "no certificate"), ("--etcd-cert a.pem", "etcd-key"),
    ("--etcd-key a.key", "etcd-cert"), ("--etcd-cert a.pem --etcd-key b.key", "does not belong"),
    ("--etcd-cert a.pem --etcd-key locked.key", "encrypted"), ("--etcd http://a:99999", "99999"),
    ("--etcd http://a:2379/v3/", "path"), ("--etcd a:2379", "http://"),
    ("--policy x\tmax-ttl=5s", "10s")])
def test_settings_that_cannot_work_are_refused_at_the_start(box, flags, names):
    for name in "ab":
        box.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/O=test",
                 "-keyout", f"{name}.key", "-out", f"{name}.pem"])
    box.run("openssl pkey -in a.key -aes128 -passout pass:word -out locked.key".split())
    (box.folder / "junk").write_text("junk\n")
    command = "nodelock-fleetd --config /dev/null --socket s --node n --etcd http://127.0.0.1:1"
    assert names in box.run(f"{command} {flags}".split(" "), 64).err
    agent = box.start(f"{command} --etcd-ca a.pem".split())
    assert "without TLS" in agent.stderr.readline()


def test_a_halt_names_its_node_and_the_command_for_the_fleet(fleet):
    fleet.cli("run", "x", "--on-failure", "halt", "false", code=1)
    other = fleet.neighbour("other").start()
    error = other.json("status", "x", code=81)["error"]
    assert error["node"] == "fleet" and "on the node fleet" in error["message"]
    assert "nodelock --fleet resume x" in error["message"]
    assert error["reason"].startswith("exit 1 after") and "exit 1" in error["message"]
    assert "@fleet" in other.cli("list").out and "--fleet resume x" in other.cli("list").out
