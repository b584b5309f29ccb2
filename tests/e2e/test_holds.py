"""Acquiring, renewing, inspecting and releasing, as a script does."""

import json
import signal

import pytest

from harness import finish, until


def test_a_hold_from_start_to_end(either):
    token = either.acquire("reboot", "--ttl", "10m", "--owner", "backup", "--reason", "dump")
    assert 500 < int(either.cli("ttl", "reboot").out) < 600
    shown = either.cli("status", "reboot").out
    assert "backup" in shown and f"token {token}" in shown and "dump" in shown
    busy = either.cli("acquire", "reboot", code=75)
    assert busy.out == "" and "backup" in busy.err and "another 9m" in busy.err
    assert "dump" in busy.err
    assert either.cli("renew", "reboot", "--token", token, "--ttl", "1h").out == ""
    assert int(either.cli("ttl", "reboot", "--owner", "backup").out) > 3500
    assert either.json("renew", "reboot", "--owner", "backup")["remaining_ms"] == 600_000
    assert either.cli("release", "reboot", "--token", token).out == ""
    assert either.acquire("reboot") > token


def ended_hold(agent, cause):
    if cause == "unknown":
        return 99
    ttl = agent.shortest_ttl if cause == "expired" else "1h"
    token = agent.acquire("x", "--owner", "me", "--ttl", ttl)
    if cause == "released":
        agent.cli("release", "x", "--token", token)
    if cause == "revoked":
        agent.cli("release", "x", "--force")
    agent.cli("wait", "x")
    return token


@pytest.mark.parametrize("cause", ["expired", "released", "revoked", "unknown"])
def test_a_hold_that_is_gone_is_never_a_success(either, cause):
    token = ended_hold(either, cause)
    either.restart()
    for verb in ["renew", "keep-alive", "ttl", "status", "release"]:
        for which in [["--token", token], ["--owner", "me"]]:
            assert cause in either.cli(verb, "x", *which, code=66).err
            error = either.json(verb, "x", *which, code=66)["error"]
            assert (error["code"], error["cause"]) == ("not_held", cause)
            quiet = either.cli(verb, "x", *which, "--quiet", code=66)
            assert quiet.out + quiet.err == ""
        either.cli("--condition", verb, "x", "--token", token, code=1)
    assert cause in either.cli("status", "x", code=66).out
    either.cli("release", "x", "--token", token, "--if-held")


def test_an_old_token_does_not_reach_the_next_holder(either):
    old = ended_hold(either, "released")
    new = either.acquire("x", "--owner", "me")
    for verb in ["renew", "release", "status", "ttl"]:
        assert "was released" in either.cli(verb, "x", "--token", old, code=66).err
    either.cli("status", "x", "--token", new)


def test_asking_again_returns_the_same_hold_unextended(either):
    first = either.json("acquire", "x", "--owner", "me", "--ttl", "1m")
    again = either.json("acquire", "x", "--owner", "me", "--ttl", "1h")
    assert (first["created"], again["created"]) == (True, False)
    assert again["token"] == first["token"]
    assert again["deadline_unix_ms"] == first["deadline_unix_ms"]
    either.cli("acquire", "x", "--owner", "me", "--shared", code=65)


def test_max_hold_caps_renewals_and_delays(either):
    hold = either.json("acquire", "x", "--ttl", "1m", "--max-hold", "2m")
    cap = hold["acquired_unix_ms"] + 120_000
    token = ["--token", hold["token"]]
    assert either.json("renew", "x", *token, "--ttl", "1h")["deadline_unix_ms"] == cap
    assert either.json("release", "x", *token, "--after", "1h")["deadline_unix_ms"] == cap


def test_a_delayed_release(either):
    token = either.acquire("x", "--owner", "me", "--ttl", "1m")
    either.cli("release", "x", "--token", token, "--after", "31d", code=73)
    either.cli("release", "x", "--token", token, "--after", "1h")
    either.restart()
    assert int(either.cli("ttl", "x").out) > 3500
    assert either.json("renew", "x", "--token", token, code=66)["error"]["cause"] == "releasing"
    either.cli("acquire", "x", "--owner", "me", code=75)
    assert either.json("release", "x", "--owner", "me", "--after", "2h")["remaining_ms"] < 3600_000
    either.cli("release", "x", "--force", "--after", "100ms")
    either.cli("wait", "x")
    assert either.json("status", "x", code=66)["error"]["cause"] == "revoked"


def test_forcing_several_holders_takes_all(either):
    tokens = [either.acquire("x", "--shared") for _ in range(3)]
    either.cli("release", "x", "--force", code=65)
    either.cli("release", "x", "--force", "--token", tokens[0])
    assert [hold["token"] for hold in either.lines("release", "x", "--force", "--all")] \
        == tokens[1:]
    either.cli("release", "x", "--force", code=66)


def test_tokens_rise_across_names_restarts_and_a_new_floor(either):
    tokens = [either.acquire("a"), either.acquire("b")]
    either.cli("release", "b", "--force")
    either.restart()
    tokens.append(either.acquire("b"))
    assert tokens == sorted(set(tokens))
    either.restart("--first-token", "5000000")
    assert either.acquire("c") == 5000000
    either.restart("--first-token", "7")
    assert either.acquire("d") == 5000001


def test_list_pages_through_everything(either):
    count = 300 if either.fleet else 2500
    with either.wire() as wire:
        wire.many([("acquire", {"name": f"db/{i:04}", "owner": "o"}) for i in range(count)])
        wire.many([("acquire", {"name": "web", "owner": f"o{i}", "mode": "shared"})
                   for i in range(5)])
        seen, cursor = [], None
        while not seen or cursor:
            page = wire.call("list", prefix="w", limit=2, cursor=cursor)
            seen += [hold["owner"] for hold in page["holds"]]
            cursor = page["cursor"]
    assert seen == [f"o{i}" for i in range(5)]
    assert [hold["name"] for hold in either.lines("list", "db/")] \
        == [f"db/{i:04}" for i in range(count)]
    table = either.cli("list", "web").out.splitlines()
    assert table[0].split() == "NAME MODE OWNER TOKEN LEFT WAITING REASON".split()
    assert len(table) == 6 and table[1].split()[:2] == ["web", "shared"]


def test_history_is_kept_in_order_and_bounded(unstarted):
    agent = unstarted.start("--max-history", "6")
    for name in "abab":
        token = agent.acquire(name)
        agent.cli("renew", name, "--token", token)
        agent.cli("release", name, "--token", token, "--reason", "done")
    agent.restart()
    assert [(e["name"], e["kind"]) for e in agent.lines("history")] \
        == [(name, kind) for name in "bab" for kind in ["acquired", "released"]]
    assert agent.kinds("a") == ["acquired", "released"]
    assert [(e["token"], e["reason"]) for e in agent.lines("history", "b", "--limit", "1")] \
        == [(token, "done")]


def test_keep_alive_renews_until_signalled(agent):
    hold = agent.json("acquire", "x", "--ttl", "3s")
    keeper = agent.spawn("keep-alive", "x", "--token", hold["token"])
    agent.restart()
    until(lambda: agent.holds("x")[0]["deadline_unix_ms"] > hold["deadline_unix_ms"] + 3000)
    keeper.send_signal(signal.SIGTERM)
    finish(keeper, 0)
    agent.cli("status", "x", "--token", hold["token"])


def test_keep_alive_ends_with_the_hold_not_at_its_next_renewal(either):
    hold = either.json("acquire", "x", "--ttl", "10h")
    keeper = either.spawn("keep-alive", "x", "--token", hold["token"], "--json")
    until(lambda: either.holds("x")[0]["deadline_unix_ms"] != hold["deadline_unix_ms"])
    either.cli("release", "x", "--force")
    assert json.loads(finish(keeper, 66).out)["error"]["cause"] == "revoked"


def test_keep_alive_ends_at_max_hold(agent):
    token = agent.acquire("x", "--ttl", "1s", "--max-hold", "2s")
    assert "expired" in agent.cli("keep-alive", "x", "--token", token, code=66).err


def test_keep_alive_fails_when_the_agent_stays_away(agent):
    hold = agent.json("acquire", "x", "--ttl", "2s")
    keeper = agent.spawn("keep-alive", "x", "--token", hold["token"])
    until(lambda: agent.holds("x")[0]["deadline_unix_ms"] != hold["deadline_unix_ms"])
    agent.kill()
    assert "deadline" in finish(keeper, 69).err
