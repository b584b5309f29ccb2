"""What is installed, and the examples that need no running systemd. tests/vm has the rest."""

import json
import re
import select
import shutil
import socket
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cluster import free_port
from harness import BIN, ROOT, SANITIZED, finish

EXAMPLES = ROOT / "packaging/examples"
COMPLETIONS = ROOT / "packaging/completions"


def install(box, prefix, destdir=""):
    box.run(["cmake", "--install", BIN.parent, "--prefix", prefix], env={"DESTDIR": destdir})


def test_install_honours_the_prefix_and_the_units_are_sound(box):
    prefix = box.folder / "opt"
    install(box, prefix)
    for program in ["bin/nodelock", "bin/nodelock-reboot", "sbin/nodelockd",
                    "sbin/nodelock-fleetd", "sbin/nodelock-fleetlock"]:
        box.run([prefix / program, "--version"])
    units = prefix / "lib/systemd/system"
    assert f"ExecStart={prefix}/sbin/nodelockd\n" in (units / "nodelockd.service").read_text()
    report = box.run(["systemd-analyze", "verify", "--man=no", *units.iterdir()]).err
    assert "nodelock" not in report
    for unit in ["nodelockd.service", "nodelock-fleetlock.service"]:
        box.run(["systemd-analyze", "security", "--offline=true", "--threshold=15", units / unit])
    config = prefix / "etc/nodelock/agent.conf"
    config.write_text("edited")
    install(box, prefix)
    assert config.read_text() == "edited"


def test_install_honours_destdir(box):
    install(box, "/usr/nodelock-test", str(box.folder))
    top = box.folder / "usr/nodelock-test"
    assert "=/usr/nodelock-test/sbin/nodelockd --user" \
        in (top / "lib/systemd/user/nodelockd.service").read_text()
    assert len(list(top.glob("share/man/man?/*"))) == len(list((ROOT / "man").iterdir()))
    assert (top / "etc/nodelock/abort.d").is_dir()


def uncommented(box, name):
    lines = (ROOT / "packaging/config" / name).read_text().splitlines()
    path = box.folder / name
    path.write_text("\n".join(line[1:] for line in lines if line[1:2].isalpha()))
    return path


def test_the_settings_in_the_shipped_config_files_are_valid(unstarted):
    box = unstarted.box
    agent = unstarted.start("--config", uncommented(box, "agent.conf"))
    assert agent.json("acquire", "reboot")["max_hold_ms"] == 12 * 3600_000
    box.run(["nodelock-reboot", "--config", uncommented(box, "reboot.conf"), "window",
             "--at", "2026-06-01T21:00:00Z"])
    server = box.start(["nodelock-fleetlock", "--config", uncommented(box, "fleetlock.conf"),
                        "--listen", "127.0.0.1:0"])
    assert "ready on" in server.stderr.readline()


def test_the_settings_in_the_shipped_fleet_config_are_valid(box):
    config = uncommented(box, "fleet.conf")
    box.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/O=test",
             "-keyout", "etcd-client.key", "-out", "etcd-client.pem"])
    shutil.copy(box.folder / "etcd-client.pem", box.folder / "etcd-ca.pem")
    (box.folder / "etcd-credentials").write_text("user:password\n")
    text = config.read_text().replace("/etc/nodelock/", f"{box.folder}/")
    config.write_text(re.sub(r"etcd\d\.example:2379", f"127.0.0.1:{free_port()}", text))
    assert "example" not in config.read_text()
    agent = box.start(["nodelock-fleetd", "--config", config, "--socket", "f.sock", "--node", "n"])
    assert "ready on" in agent.stderr.readline()


def test_the_watchdog_goes_on_after_each_burst_of_requests(either):
    notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    notices.bind(str(either.folder / "notify"))
    notices.settimeout(60)
    either.env = {"WATCHDOG_USEC": "9000", "NOTIFY_SOCKET": str(either.folder / "notify")}
    either.restart()

    def pinged():
        return select.select([notices], [], [], 0)[0] and notices.recv(99)

    with either.wire() as wire:
        for _ in range(60):
            while not pinged():
                wire.many([("nonsense", {})] * 20)
            while pinged():
                pass
            assert [notices.recv(99) for _ in range(2)] == [b"WATCHDOG=1"] * 2
    notices.close()


def test_socket_activation_readiness_and_the_watchdog(unstarted):
    agent = unstarted
    notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    notices.bind(str(agent.folder / "notify"))
    notices.settimeout(60)
    activator = agent.box.start([
        "systemd-socket-activate", "--listen", agent.socket, "-E", "WATCHDOG_USEC=300000",
        "-E", f"NOTIFY_SOCKET={agent.folder}/notify", *agent.command()])
    agent.acquire("x", "--agent-timeout", "1m")
    assert [notices.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    activator.terminate()
    finish(activator)
    assert agent.socket.is_socket()


def test_completions_offer_verbs_options_and_live_names(agent):
    for name in ["db one", "db$(touch pwned)", "web"]:
        agent.acquire(name)
    env = {"NODELOCK_SOCKET": str(agent.socket), "HOME": str(agent.folder)}

    def bash(*words, program="nodelock"):
        script = f'. {COMPLETIONS}/nodelock.bash; COMP_WORDS=({program} "$@"); COMP_CWORD=$#; ' \
                 f'_{program.replace("-", "_")} {program}; printf "%s\\n" "${{COMPREPLY[@]}}"'
        return agent.box.run(["bash", "-c", script, "bash", *words], env=env).out.splitlines()

    def fish(*words, program="nodelock"):
        script = f"source {COMPLETIONS}/nodelock.fish; complete -C '{program} {' '.join(words)}'"
        lines = agent.box.run(["fish", "--no-config", "-c", script], env=env).out.splitlines()
        return [line.split("\t")[0] for line in lines]

    def zsh(*words, program="nodelock"):
        script = 'compadd() { print -rl -- ${(M)${(P)2}:#$PREFIX*} }; ' \
                 f'service={program}; words=({program} "$@"); ' \
                 f"CURRENT=$#words; PREFIX=$words[-1]; . {COMPLETIONS}/_nodelock"
        return agent.box.run(["zsh", "-fc", script, "zsh", *words], env=env).out.splitlines()

    for shell in [bash, fish, zsh]:
        assert sorted(shell("re")) == ["release", "renew", "resume"]
        assert shell("release", "x", "--if") == ["--if-held"]
        assert shell("--socket", str(agent.socket), "status", "we") == ["web"]
        assert len(shell("status", "db")) == 2
        assert shell("run", "x", "--cool") == ["--cooldown"]
        assert shell("run", "x", "--excl") == ["--exclusive"]
        assert shell("run", "x", "--on-failure", "h") == ["halt"]
        assert shell("--on-expiry", "k", program="nodelock-reboot") == ["keep"]
        assert shell("che", program="nodelock-reboot") == ["check"]
        assert shell("request", "--older", program="nodelock-reboot") == ["--older-than"]
    assert bash("status", "db\\ ") == ["db\\ one"] and not (agent.folder / "pwned").exists()


@pytest.mark.skipif(SANITIZED, reason="it uses the ordinary build")
def test_try_takes_its_tour_and_runs_a_command(box):
    assert "(exit 66)" in box.run([ROOT / "packaging/try"]).out
    box.run([ROOT / "packaging/try", "nodelock", "status", "x"], 66)


def test_the_script_examples(agent):
    box, env = agent.box, {"NODELOCK_SOCKET": str(agent.socket)}
    assert box.run([EXAMPLES / "client.py"], env=env).out == "working with token 1\n"
    assert box.run([EXAMPLES / "migrating", "echo", "job"], env=env).out.count("job") == 5
    assert agent.lines("list") == []


def test_the_hooks_that_use_http(box):
    posted = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_query = self.path == "/api/v1/query?query=ALERTS"
            is_allowed = self.headers["Authorization"] == f"Basic {b64encode(b'me:p@ss').decode()}"
            self.send_response(200 if is_allowed and (is_query or posted) else 401)
            self.end_headers()
            series = [{"metric": {"alertname": name, "alertstate": state}}
                      for name, state in [("DiskFull", "firing"), ("Slow", "pending"),
                                          ("NodelockRebootOverdue", "firing")]]
            self.wfile.write(json.dumps({"data": {"result": series}}).encode())

        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://me:p%40ss@127.0.0.1:{server.server_port}"
        env = {"no_proxy": "*", "WEBHOOK_URL": url, "PROMETHEUS_URL": url,
               "NODELOCK_REBOOT_STAGE": "pre-reboot", "NODELOCK_REBOOT_NODE": "web2",
               "NODELOCK_REBOOT_REASON": 'a "b"'}
        blocker = EXAMPLES / "hooks/prometheus-quiet"
        assert box.run([blocker], 1, env=env).out == "STATUS=firing: DiskFull\n"
        box.run([blocker], env=env | {"NODELOCK_REBOOT_DRAINED": "true"})
        box.run([blocker, url, "^Disk"], env=env)
        assert box.run([blocker, url, "^S", "--match-only", "--pending"], 1, env=env).out \
            == "STATUS=firing: Slow\n"
        assert box.run([EXAMPLES / "hooks/webhook-notice"], env=env).err == ""
        server.shutdown()
    for bad in ["", "no url"]:
        notice = box.run([EXAMPLES / "hooks/webhook-notice"], env=env | {"WEBHOOK_URL": bad})
        assert "not sent" in notice.err
    assert posted[0]["text"] == 'web2 is about to reboot: a "b"'
    box.run([blocker, url], 1, env=env)
