"""Whole roll-outs with the example hooks, while a client goes on working."""

import glob
import shutil
import signal
import subprocess
import threading
from urllib.request import build_opener

from cluster import DIRECT, free_port
from harness import ROOT, crash, finish, until
from node import idle_node

HOOKS = ROOT / "packaging/examples/hooks"


def roll_out(admin, nodes, stop, start):
    """Plays each node's reboot when its command comes. Returns the nodes in that order."""
    services = {node: node.serve("--min-interval", "0") for node in nodes}
    waiting, order = admin.spawn("request", "--all", "--wait", "10m"), []
    while len(order) < len(nodes):
        node, = until(lambda: [each for each in nodes if "reboot" in each.trail()])
        order.append(node)
        crash(services[node])
        stop(node)
        node.trail_file.write_text("")
        node.boot()
        start(node)
        services[node] = node.serve("--min-interval", "0")
    finish(waiting)
    for service in services.values():
        crash(service)
    return order


def test_no_request_to_haproxy_fails(box, fleet, admin):
    front, stats = free_port(), free_port()
    ports = {idle_node(fleet, f"web{i}"): free_port() for i in range(3)}
    servers, failures, done = {}, [], threading.Event()

    def start(node):
        servers[node] = box.start(["/usr/bin/python3", "-m", "http.server", "-b", "127.0.0.1",
                                   ports[node]], cwd=node.folder, stderr=subprocess.DEVNULL)

    def answers():
        try:
            return build_opener(DIRECT).open(f"http://127.0.0.1:{front}/").read()
        except OSError as error:
            failures.append(error)

    def browse():
        while not done.wait(0.01):
            answers()

    for node in ports:
        (node.folder / "in-service").touch()
        node.env |= {"IN_SERVICE_FILE": "in-service", "no_proxy": "*",
                     "HAPROXY_STATS": f"http://127.0.0.1:{stats}/stats"}
        node.flags += ["--health-check", f"curl -sf http://127.0.0.1:{ports[node]}/"]
        for stage in ["pre-reboot", "healthy", "abort"]:
            shutil.copy(HOOKS / "haproxy-member", node.hook(stage, "haproxy"))
        start(node)
        until(lambda: box.run(["curl", "--noproxy", "*", f"127.0.0.1:{ports[node]}"], None).out)
    (box.folder / "haproxy.cfg").write_text("\n".join([
        "defaults", "mode http", "retries 0", "listen stats", f"bind 127.0.0.1:{stats}",
        "stats uri /stats", "listen web", f"bind 127.0.0.1:{front}",
        "option httpchk GET /in-service", "http-check disable-on-404",
        *[f"server {node.folder.name} 127.0.0.1:{port} check inter 500"
          for node, port in ports.items()], ""]))
    box.start(["haproxy", "-f", "haproxy.cfg"])
    until(answers)
    failures.clear()
    client = threading.Thread(target=browse)
    client.start()
    try:
        roll_out(admin, list(ports), lambda node: crash(servers[node]), start)
    finally:
        done.set()
        client.join()
    assert failures == []


def test_each_patch_day_of_postgresql_has_one_switchover_and_loses_nothing(box, fleet, admin):
    programs = max(glob.glob("/usr/lib/postgresql/*/bin"))
    as_postgres = ["setpriv", "--reuid", "postgres", "--regid", "postgres", "--clear-groups"]
    ports = {idle_node(fleet, f"db{i}"): free_port() for i in range(3)}
    primary = (f"host={','.join(['127.0.0.1'] * 3)} port={','.join(map(str, ports.values()))} "
               "user=postgres target_session_attrs=read-write")
    box.folder.chmod(0o755)
    servers = {}

    def ask(where, query):
        return box.run(["psql", "-XAtq", where, "-c", query], None).out.strip()

    def is_in_recovery(node):
        return ask(f"host=127.0.0.1 port={ports[node]} user=postgres", "select pg_is_in_recovery()")

    def start(node):
        servers[node] = box.start([
            *as_postgres, f"{programs}/postgres", "-D", node.folder / "data", "-p", ports[node],
            "-h", "127.0.0.1", "-k", "", "-c", f"primary_conninfo={primary}",
            "-c", "wal_keep_size=200MB", "-c", "wal_retrieve_retry_interval=500"],
            stderr=subprocess.DEVNULL)
        until(lambda: is_in_recovery(node))

    def stop(node):
        servers[node].send_signal(signal.SIGINT)
        servers[node].wait()

    for node, port in ports.items():
        data = node.folder / "data"
        data.mkdir(0o700)
        shutil.chown(data, "postgres")
        if servers:
            box.run([*as_postgres, "pg_basebackup", "-d", primary, "-c", "fast", "-D", data])
            (data / "standby.signal").touch()
        else:
            box.run([*as_postgres, f"{programs}/initdb", "-A", "trust", data])
        start(node)
        (node.folder / "systemctl").write_text(
            f"#!/bin/sh\n[ $1 = stop ] && {' '.join(as_postgres)} {programs}/pg_ctl stop -D {data}")
        (node.folder / "systemctl").chmod(0o755)
        node.env |= {"PGHOST": "127.0.0.1", "PGPORT": str(port), "PGUSER": "postgres",
                     "PG_PEERS": " ".join(f"127.0.0.1:{p}" for p in ports.values() if p != port)}
        node.flags += ["--last-if", f"{HOOKS}/postgresql-role is-primary",
                       "--health-check", f"{HOOKS}/postgresql-role check"]
        node.hook("pre-reboot", "switch", f"PATH=$PWD:$PATH exec {HOOKS}/postgresql-role")

    ask(primary, "create table days (day int)")
    for day in [1, 2]:
        ask(primary, f"insert into days values ({day})")
        old, = [node for node in ports if is_in_recovery(node) == "f"]
        assert roll_out(admin, list(ports), stop, start)[-1] == old
        assert is_in_recovery(old) == "t" and ask(primary, "select count(*) from days") == str(day)
        assert ask(primary, "select pg_walfile_name(pg_current_wal_lsn())").startswith(
            f"{day + 1:08}")
    for node in ports:
        stop(node)
