"""Who may do what, with real uids."""

import os

from harness import ALICE, BOB, as_user, needs_namespaces, needs_root

pytestmark = needs_root


def test_only_the_holders_uid_or_an_admin_changes_a_hold(either):
    token = either.acquire("x", "--owner", "job", uid=ALICE)
    assert either.json("status", "x", uid=BOB)["holds"][0]["uid"] == ALICE
    for words in [["renew", "--token", token], ["release", "--token", token],
                  ["release", "--force"], ["keep-alive", "--token", token]]:
        either.cli(words[0], "x", *words[1:], uid=BOB, code=77)
    either.cli("renew", "x", "--token", token, uid=ALICE)
    either.cli("renew", "x", "--token", token)
    either.cli("release", "x", "--force", "--reason", "stuck")
    assert "by uid 0: stuck" in either.cli("renew", "x", "--owner", "job", uid=ALICE, code=66).err


def test_an_owner_is_scoped_to_its_uid(either):
    token = either.acquire("x", "--owner", "job", uid=ALICE)
    either.cli("acquire", "x", "--owner", "job", uid=BOB, code=75)
    for uid in [BOB, None]:
        for verb in ["renew", "release", "status"]:
            error = either.json(verb, "x", "--owner", "job", uid=uid, code=65)["error"]
            assert error["token"] == token and str(token) in error["message"]


def test_halting_and_resuming_take_an_admin(agent):
    agent.cli("acquire", "x", "--on-expiry", "halt", uid=ALICE, code=77)
    agent.acquire("x", "--on-expiry", "halt", "--ttl", "1ms")
    agent.cli("wait", "x", code=81)
    agent.cli("resume", "x", uid=ALICE, code=77)
    agent.cli("resume", "x")


def test_a_policy_keeps_exclusive_holds_for_admins(either):
    either.restart("--policy", "reboot max-hold=12h exclusive=admin")
    either.cli("acquire", "reboot", uid=ALICE, code=77)
    either.cli("acquire", "reboot", "--slots", "1", uid=ALICE, code=77)
    hold = either.json("acquire", "reboot", "--shared", "--ttl", "2d", "--max-hold", "3d",
                       uid=ALICE)
    assert hold["remaining_ms"] == 12 * 3600_000
    either.acquire("other", uid=ALICE)


def test_a_closed_socket_is_77(agent):
    agent.restart("--socket-mode", "0660")
    assert "group" in agent.cli("ping", uid=ALICE, code=77).err


def test_one_user_cannot_use_up_the_holds(unstarted):
    agent = unstarted.start("--max-holds", "20")
    with agent.wire(ALICE) as wire:
        answers = wire.many([("acquire", {"name": f"n{i}", "owner": "o"}) for i in range(25)])
    assert [error and error["code"] for error, _ in answers] == [None] * 18 + ["limit"] * 7
    agent.acquire("reboot")
    agent.acquire("another")
    agent.cli("acquire", "third", code=73)


def test_one_user_cannot_use_up_the_connections(unstarted):
    agent = unstarted.start("--max-connections", "20")
    wires = [agent.wire(ALICE) for _ in range(25)]
    assert all(wire.call("ping") for wire in wires[:18])
    assert all(wire.receive()[2]["code"] == "limit" for wire in wires[18:])
    assert "max-connections" in agent.cli("ping", uid=BOB, code=73).err
    agent.acquire("reboot")


@needs_root
@needs_namespaces
def test_a_hold_can_be_bound_to_a_process_that_proc_hides(unstarted):
    agent, home = unstarted, unstarted.folder / "home"
    home.mkdir()
    os.chown(home, ALICE, ALICE)
    agent.socket, agent.db = home / "agent.sock", home / "agent.db"
    agent.prefix = ["unshare", "--mount", "sh", "-c",
                    'mount -t proc -o hidepid=2 proc /proc && exec "$@"', "sh", *as_user(ALICE)]
    job = agent.box.start(["sleep", "600"])
    agent.start().acquire("x", "--pid", job.pid)
    agent.restart()
    agent.cli("status", "x")
    job.kill()
    agent.cli("wait", "x", "--wait", "1m")
    assert "no process" in agent.cli("acquire", "y", "--pid", job.pid, code=64).err
