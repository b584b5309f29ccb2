"""Options, exit codes, and text that stays text."""

import json
import re

import pytest

from harness import BIN, ROOT, Agent


@pytest.mark.parametrize("words, names", [
    ([], "verb"),
    (["grab", "x"], "grab"),
    (["acquire"], "name"),
    (["acquire", ""], "empty"),
    (["acquire", "a", "b"], "b"),
    (["acquire", "a\tb"], "control"),
    (["acquire", b"\xff"], "UTF-8"),
    (["acquire", "n" * 256], "255"),
    (["acquire", "x", "--ttl", "soon"], "soon"),
    (["acquire", "x", "--ttl", "0"], "--ttl"),
    (["acquire", "x", "--ttl=-5s"], "-5s"),
    (["acquire", "x", "--ttl="], "--ttl"),
    (["acquire", "x", "--ttl", "9" * 30], "100 years"),
    (["acquire", "x", "--owner", ""], "owner"),
    (["acquire", "x", "--shared", "--slots", "2"], "--slots"),
    (["acquire", "x", "--slots", "0"], "--slots"),
    (["acquire", "x", "--timeout", "5"], "--agent-timeout"),
    (["acquire", "x", "--on-expiry", "panic"], "panic"),
    (["renew", "x"], "token"),
    (["renew", "x", "--token", "1", "--owner", "o"], "both"),
    (["renew", "x", "--token=-1"], "--token"),
    (["release", "x"], "--force"),
    (["release", "x", "--token", "1", "--all"], "--all"),
    (["run", "x"], "command is missing"),
    (["run", "9"], "run NAME -c"),
    (["run", "-u", "x", "true"], "run NAME -c"),
    (["run", "-F", "x", "true"], "leave it out"),
    (["run", "x", "-c", "echo", "unquoted"], "quotes"),
    (["run", "x", "-hdb1", "true"], "db1"),
    (["acquire", "x", "--ttl", "soon", "-h"], "soon"),
    (["acquire", "x", "--bogus", "-V"], "--bogus"),
    (["acquire", "x", "--shared", "--slots", "2", "--help"], "--slots"),
    (["list", "a", "b", "-h"], "b"),
    (["ping", "-E", "256"], "255"),
    (["ping", "--socket", "/tmp/" + "s" * 110], "too long"),
])
def test_bad_usage_is_64_and_names_the_cause(box, words, names):
    nobody = Agent(box)
    assert names in nobody.cli(*words, code=64).err
    assert nobody.json(*words, code=64)["error"]["code"] == "invalid"
    nobody.cli("--condition", *words, code=255)


def test_limits_are_73(either):
    either.cli("acquire", "x", "--ttl", "31d", code=73)
    either.cli("acquire", "x", "--reason", "r" * 1025, code=73)
    either.cli("acquire", "x", "--owner", "o" * 256, code=73)
    either.acquire("n" * 255, "--owner", "o" * 255, "--reason", "r" * 1024, "--ttl", "30d")


def test_busy_can_be_given_another_code(either):
    either.cli("status", "x", "--free", "--condition")
    assert either.json("status", "x", "--free")["holds"] == []
    either.acquire("x")
    either.cli("acquire", "-n", "x", "-E", "0")
    either.cli("-E", "9", "acquire", "x", "-w", "0", code=9)
    either.cli("acquire", "x", "--condition", code=1)
    either.cli("status", "x", "--free", code=75)
    assert either.json("status", "x", "--free", code=75)["error"]["code"] == "busy"
    either.cli("status", "y", "-E", "0", code=66)


def test_odd_names_and_numbers_mean_what_they_say(unstarted):
    agent = unstarted.start("--first-token", "010")
    names = ["list", "[a,b]", "x y", "Ünï/çode", "'; DROP TABLE holds; --", "--json"]
    assert [agent.acquire("--", name) for name in names] == list(range(10, 16))
    assert {hold["name"] for hold in agent.lines("list")} == set(names)
    agent.cli("release", "list", "--token", "010")
    assert agent.json("acquire", "y", "--reason=", "--owner", "[o]")["owner"] == "[o]"


def test_the_socket_is_chosen_once_and_never_falls_back(agent):
    absent = ["--agent-timeout", "50ms"]
    assert "gone.sock" in agent.cli("ping", "--socket", "gone.sock", *absent, code=69).err
    agent.cli("--socket", agent.socket, "ping", env={"NODELOCK_SOCKET": "gone.sock"})
    mine = agent.cli("ping", "--user", *absent, env={"XDG_RUNTIME_DIR": str(agent.folder)}, code=69)
    assert f"{agent.folder}/nodelock/agent.sock" in mine.err
    assert agent.cli("ping", "--quiet", "--socket", "gone.sock", *absent, code=69).err != ""


@pytest.mark.parametrize("redirect", [">/dev/full", ">&-"])
def test_a_token_that_cannot_be_printed_is_given_back(either, redirect):
    script = ["sh", "-c", f"nodelock --socket {either.socket} acquire x --owner me {redirect}"]
    assert "given back" in either.box.run(script, 74).err
    either.cli("status", "x", code=66)
    either.acquire("x", "--owner", "me")
    either.box.run(script, 74)
    either.cli("status", "x")


def test_hostile_text_stays_text(agent):
    nasty = "a\x1b[2J\nnodelockd: forged\x9b\u202e\x7f"
    agent.acquire("x", "--owner", nasty, "--reason", nasty, "--on-expiry", "halt")
    assert agent.json("status", "x")["holds"][0]["reason"] == nasty
    shown = [agent.cli("acquire", "x", code=75).err, agent.cli(nasty, code=64).err]
    for mode in [[], ["--json"]]:
        shown += [agent.cli(*mode, *verb).out for verb in [["status", "x"], ["list"], ["history"]]]
    agent.cli("renew", "x", "--owner", nasty, "--ttl", "1ms")
    shown += [agent.cli("wait", "x", code=81).err, agent.cli("list").out, agent.log()]
    for text in shown:
        assert "forged" in text
        assert not re.search("[\x1b\x9b\u202e\x7f]|^nodelockd: forged", text, re.MULTILINE)


def test_help_and_the_manual_cover_every_option(box):
    overview = box.run(["nodelock", "--help"]).out
    assert "Examples" in overview and "66 not held" in overview
    verbs = re.findall(r"^  (\S+)", overview.split("Verbs")[1].split("\n\n")[0], re.MULTILINE)
    files = [path for path in (ROOT / "cli/verbs").glob("*.cpp")
             if f"int {path.stem}(Invocation&" in path.read_text()]
    assert sorted(verbs) == sorted(path.stem.replace("_", "-") for path in files)
    documented = re.findall(r"^\.It Cm ([a-z-]+)", (ROOT / "man/nodelock.1").read_text(), re.M)
    assert set(verbs) <= set(documented)

    helps = {"nodelock.1": "".join(box.run(["nodelock", verb, "--help"]).out for verb in verbs)}
    for page in (ROOT / "man").glob("*.8"):
        helps[page.name] = box.run([page.stem, "--help"]).out
    for page, text in helps.items():
        documented = re.findall(r"\bFl -([a-z-]+)", (ROOT / "man" / page).read_text())
        options = set(re.findall(r"^  (?:-\w, ?)*--([a-z-]+)", text, re.MULTILINE))
        assert options and options - set(documented) == set(), page


def test_the_version_is_the_agents(either):
    pong = either.json("ping")
    assert either.cli("--version").out == f"nodelock {pong['version']}\n"
    assert pong["protocol"] == 1


def test_metrics_are_valid_and_count(agent):
    agent.acquire('a"{b}')
    agent.acquire("h", "--ttl", "1ms", "--on-expiry", "halt")
    agent.cli("wait", "h", code=81)
    agent.spawn("acquire", 'a"{b}', "--wait", "1h")
    agent.await_waiters('a"{b}', 1)
    text = agent.cli("metrics").out
    agent.box.run(["promtool", "check", "metrics"], input=text)
    values = dict(line.split() for line in text.splitlines() if not line.startswith("#"))
    for name in ["holds", "waiters", "halted_locks", "expiries_total"]:
        assert values[f"nodelock_{name}"] == "1"
    assert values["nodelock_storage_errors_total"] == "0"
    assert values["nodelock_commit_duration_seconds_count"] == "3"
    assert float(values["nodelock_oldest_hold_age_seconds"]) > 0
    assert json.loads(agent.cli("metrics", "--json").out)["grants"] == 2


def test_metrics_for_single_locks_are_bounded(agent):
    for owner in "ab":
        agent.acquire('job/a"b', "--shared", "--owner", owner)
    agent.spawn("acquire", 'job/a"b', "--wait", "1h")
    agent.await_waiters('job/a"b', 1)
    agent.cli("run", "job/halted", "--on-failure", "halt", "false", code=1)
    with agent.wire() as wire:
        wire.many([("acquire", {"name": f"many/{i}", "owner": "o"}) for i in range(1100)])
    text = agent.cli("metrics", "--locks", "job/").out
    agent.box.run(["promtool", "check", "metrics"], input=text)
    for line in ['holders{name="job/a\\"b"} 2', 'waiters{name="job/a\\"b"} 1',
                 'halted{name="job/halted"} 1', "series_truncated 0"]:
        assert f"nodelock_lock_{line}\n" in text
    text = agent.cli("metrics", "--locks", "").out
    assert text.count("\nnodelock_lock_holders{") == 1000 and "series_truncated 1\n" in text


def test_each_program_contains_only_the_libraries_that_it_needs(box):
    def libraries(program):
        """By their symbols, which a static build has too."""
        symbols = box.run(["nm", BIN / program]).out
        return set(re.findall(r" (uv|sqlite3|curl|sd)_[a-z]", symbols))

    assert libraries("nodelock") == set()
    assert libraries("nodelockd") == {"uv", "sqlite3", "sd"}
    assert libraries("nodelock-fleetd") == {"uv", "curl", "sd"}
    assert libraries("nodelock-reboot") == libraries("nodelock-fleetlock") == {"sd"}


def test_no_series_of_the_two_agents_comes_twice(agent, fleet):
    series = []
    for each in (agent, fleet):
        for name in ["a\u202e", "a\\u202e", "a\\x5cu202e"]:
            each.acquire(name)
        series += [line.rpartition(" ")[0] for line in each.cli(
            "metrics", "--locks", "a").out.splitlines() if not line.startswith("#")]
    assert len(series) == len(set(series))
    assert {"nodelock_holds", 'nodelock_holds{agent="fleet"}'} < set(series)
