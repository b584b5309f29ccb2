"""nodelock-fleet: a secure fleet from two commands."""

import ssl
import urllib.error
import urllib.request

import pytest

from cluster import DIRECT, FleetAgent, free_port
from harness import Agent, FakeClock, crash, finish, needs_namespaces, text_of, until
from node import Admin, Node


class Site:
    def __init__(self, box):
        self.box, self.port = box, free_port()
        self.etc = box.folder / "server/etc/nodelock"
        self("init", "127.0.0.1", "--port", self.port)
        self.serve()

    def __call__(self, *words, root="server", code=0):
        return self.box.run(["nodelock-fleet", *words, "--root", root], code)

    def serve(self):
        with open(self.box.folder / "etcd.log", "a") as log:
            self.etcd = self.box.start(["nodelock-fleet", "serve", "--root", "server"], stderr=log)
        until(lambda: self.post("maintenance/status", b"{}"))

    def post(self, path, body):
        tls = ssl.create_default_context(cafile=self.etc / "etcd/ca.pem")
        opener = urllib.request.build_opener(DIRECT, urllib.request.HTTPSHandler(context=tls))
        try:
            return opener.open(f"https://127.0.0.1:{self.port}/v3/{path}", body).read()
        except urllib.error.HTTPError as refusal:
            return refusal.read()
        except OSError:
            return None

    def urls(self):
        return f"https://127.0.0.1:{self.port}"

    def agent(self, name, role):
        self("join", self.etc / f"{role}.join", root=f"{name}-root")
        return FleetAgent(self.box, self, name).start(
            "--config", self.box.folder / f"{name}-root/etc/nodelock/fleet.conf")


@pytest.fixture
def site(box):
    return Site(box)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@needs_namespaces
def test_each_role_may_do_its_own_work_and_no_more(site):
    admin, reader = (Admin(site.agent(role, role)) for role in ["admin", "reader"])
    nodes = [Node(Agent(site.box, f"{name}-local").start(), name) for name in ["canary", "web"]]
    for node in nodes:
        node.fleet = site.agent(node.folder.name, "node")
        node.configure((site.box.folder / "canary-root/etc/nodelock/reboot.conf").read_text())
        node.flags = ["--fleet-socket", node.fleet.socket, "--group", node.folder.name,
                      "--accept-requests", "--after", "canary"]
        node.action("restart")
        node.serve()
    until(lambda: len(reader.states()) == 2)
    admin("request", "--all", "--action", "restart", "--wait", "10m")
    assert len(reader.lines("history", "--all")) == 2
    assert reader("check", "--all").out == "no mistake was found\n"

    admin("pause", "1h", "--all")
    for weak in (Admin(nodes[0].fleet), reader):
        for order in ["unpause --all", "resume --all", "request --all --now", "forget web",
                      "excuse web 1h", "maintenance 1h --node web"]:
            assert "admin.join" in weak(*order.split(), code=77).err
    reader.fleet.cli("acquire", "x", code=77)
    assert b"kvs" not in site.post("kv/range", b'{"key": "AA==", "range_end": "AA=="}')


def test_both_commands_are_safe_to_repeat(site):
    before = files_in(site.etc)
    assert "nothing has changed" in site("init", "127.0.0.1", "--port", site.port).out
    site("init", "other.example", code=65)
    assert files_in(site.etc) == before
    secret = [*site.etc.glob("*.join"), *site.etc.rglob("*.password"), *site.etc.rglob("*.key")]
    assert len(secret) == 9 and not any(path.stat().st_mode & 0o007 for path in secret)

    etc = site.box.folder / "node/etc/nodelock"
    etc.mkdir(parents=True)
    (etc / "reboot.conf").write_bytes(b"Fleet = false\r\ngroup = db")
    (etc / "reboot.conf").chmod(0o600)
    assert "changed" in site("join", site.etc / "node.join", root="node").out
    assert (etc / "reboot.conf").read_text() == "group = db\nfleet = true\n"
    assert (etc / "reboot.conf").stat().st_mode & 0o777 == 0o600
    mailed = site.box.folder / "mailed.join"
    mailed.write_bytes(b"\xef\xbb\xbf" + before[site.etc / "node.join"].replace(b"\n", b" \r\n"))
    assert "nothing has changed" in site("join", mailed, root="node").out


def test_join_changes_nothing_for_a_bad_file_or_another_fleet(site):
    etc = site.box.folder / "node/etc/nodelock"
    etc.mkdir(parents=True)
    (etc / "fleet.conf").write_text("etcd = http://elsewhere.example:2379\nmax-ttl = 1d\n")
    before, whole = files_in(etc), (site.etc / "node.join").read_text()
    for text, named in [(whole[:-30], "cut short"), ("", "not a join file"),
                        (whole.replace("role node", "role admin"), "changed")]:
        (site.box.folder / "bad.join").write_text(text)
        assert named in site("join", "bad.join", root="node", code=78).err
    site("join", "missing.join", root="node", code=66)
    assert "--replace" in site("join", site.etc / "node.join", root="node", code=65).err
    assert files_in(etc) == before
    site("join", site.etc / "node.join", "--replace", root="node")
    assert "max-ttl" in (text := (etc / "fleet.conf").read_text()) and "elsewhere" not in text


def test_a_renewed_password_shuts_the_old_one_out_and_ends_no_job(site):
    agent, old = site.agent("node", "node"), site.box.folder / "old.join"
    old.write_text((site.etc / "node.join").read_text())
    job = agent.spawn("run", "x", "--ttl", "1m", "sh", "-c", "echo >begun; read line", stdin=-1)
    text_of(site.box.folder / "begun")
    site("init", "--renew", "node")
    assert "password" in agent.cli("ping", code=77).err
    site("join", old, root="other", code=77)
    site("join", site.etc / "node.join", root="node-root")
    until(lambda: agent.cli("ping", code=None).returncode == 0)
    finish(job, input="\n")

    crash(site.etcd)
    site("init", "--renew", "admin")
    site.serve()
    site.agent("admin", "admin").cli("ping")


def test_serve_starts_no_etcd_without_its_passwords(site):
    crash(site.etcd)
    (site.box.folder / "server/var/lib/nodelock-etcd/data").rename(site.box.folder / "lost")
    site("serve", code=78)
    site("init", "127.0.0.1")
    site.serve()
    site.agent("node", "node").cli("ping")


def test_a_certificate_near_its_end_is_found(site):
    agent = site.agent("admin", "admin")
    agent.env = FakeClock(site.box.folder, 3600 * 86400).env
    agent.restart()
    assert "etcd's certificate ends" in Admin(agent)("check", "--all", code=66).out
