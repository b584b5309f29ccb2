"""What the agent refuses to start on, and config files as people type them."""

import random
import sqlite3
from contextlib import closing

import pytest

from harness import Agent


def refusal(agent, code):
    return agent.box.run(agent.command(), code).err


@pytest.mark.parametrize("shared", ["socket", "db"])
def test_a_second_agent_is_refused_and_the_first_goes_on(agent, shared):
    token = agent.acquire("x")
    second = Agent(agent.box, "second")
    setattr(second, shared, getattr(agent, shared))
    assert "another agent" in refusal(second, 65)
    agent.cli("renew", "x", "--token", token)


def test_a_socket_path_that_is_too_long_or_taken(unstarted):
    unstarted.socket.write_text("precious")
    assert "not a socket" in refusal(unstarted, 64)
    assert unstarted.socket.read_text() == "precious"
    unstarted.socket = unstarted.folder / ("s" * 108)
    assert "too long" in refusal(unstarted, 64)


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)


def overwrite(path, offset, size):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(random.Random(1).randbytes(size))


DAMAGE = {
    "header": (lambda db: overwrite(db, 0, 100), "corrupt"),
    "pages": (lambda db: overwrite(db, 4096, 8192), "corrupt"),
    "cut short": (lambda db: db.write_bytes(db.read_bytes()[:5000]), "corrupt"),
    "emptied": (lambda db: db.write_bytes(b""), "corrupt"),
    "bad row": (lambda db: run_sql(db, "UPDATE holds SET mode = 'x'"), "corrupt"),
    "foreign": (lambda db: run_sql(db, "PRAGMA application_id = 7"), "another program"),
    "newer": (lambda db: run_sql(db, "PRAGMA user_version = 99"), "newer version"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_database_is_left_untouched_and_the_advice_works(agent, kind):
    damage, names = DAMAGE[kind]
    agent.acquire("x")
    agent.stop()
    damage(agent.db)
    before = agent.db.read_bytes()
    message = refusal(agent, 74)
    assert names in message and str(agent.db) in message and "--first-token" in message
    assert agent.db.read_bytes() == before
    agent.db.rename(agent.folder / "damaged")
    assert agent.start("--first-token", "100").acquire("x") == 100


def test_user_mode_uses_the_xdg_folders(box):
    home = box.folder / "home"
    (home / ".config/nodelock").mkdir(parents=True)
    (home / ".config/nodelock/agent.conf").write_text("default-ttl = 2m\n")
    env = {"HOME": str(home), "XDG_RUNTIME_DIR": str(box.folder / "run"),
           "XDG_STATE_HOME": "", "XDG_CONFIG_HOME": ""}
    box.start(["nodelockd", "--user"], env)
    assert '"ttl_ms":120000' in box.run(["nodelock", "--user", "acquire", "x", "--json"],
                                        env=env).out
    assert (home / ".local/state/nodelock/locks.db").stat().st_mode & 0o777 == 0o600
    assert (box.folder / "run/nodelock/agent.sock").stat().st_mode & 0o777 == 0o660


def configured(agent, text):
    config = agent.folder / "agent.conf"
    config.write_bytes(text.encode())
    agent.flags += ["--config", config]
    return agent


@pytest.mark.parametrize("text", [
    "default-ttl=1h30m\npolicy=a max-hold=1m\npolicy=b#c max-hold=2m\n",
    "\r\n# Müller's\r\n\tdefault-ttl  =  1h 30min \r\n\r\npolicy = a max-hold=1m\r\n"
    "; more\r\npolicy = b#c max-hold=2m",
    "policy = 'a max-hold=1m'  # it's short\ndefault-ttl = \"90m\" # why\n"
    "policy = \"b#c max-hold=2m\"\n",
    "\ufeffDEFAULT_TTL = 1H 30Min\r\nPolicy = a MAX_HOLD=1M\r\npolicy = b#c Max-Hold=2m\r\n"
    "User = FALSE\r\npolicy = []\r\n",
    "default-ttl\xa0= 1h\xa030m\npolicy = a\xa0max-hold=1m\npolicy = b#c max-hold=2m\n",
    "default-ttl = 1\ndefault-ttl = 5400\npolicy = [\"a max-hold=1m\", 'b#c max-hold=2m']\n",
])
def test_a_config_file_as_people_type_it(unstarted, text):
    agent = configured(unstarted, text).start()
    assert [agent.json("acquire", name)["ttl_ms"] for name in ["x", "a", "b#c"]] \
        == [5400_000, 60_000, 120_000]


def test_a_flag_beats_the_file(unstarted):
    agent = configured(unstarted, "default-ttl = 5m\nmax-ttl = 6m").start("--default-ttl", "1m")
    assert agent.json("acquire", "x")["ttl_ms"] == 60_000
    agent.cli("acquire", "y", "--ttl", "7m", code=73)


@pytest.mark.parametrize("text, names", [
    ("max-tll = 1h", "max-tll"), ("max-ttl = soon", "max-ttl"), ("max-ttl =", "max-ttl"),
    ("max-holds = -1", "max-holds"), ("policy = x colour=red", "policy"),
    ("user = maybe", "user"), ("max-ttl 1h", "max-ttl"), ("[agent]", "line 1"),
    ("help = true", "help"), ("default-ttl = 2h\nmax-ttl = 1h", "default-ttl"),
    ("\n\ncolour = []", "colour (line 3)"), ("max-ttl = []", "empty"),
    ("max-ttl = ['1h', '2h']", "one value"), ("# limits\rmax-ttl = 1h\r", "bare CR"),
    ("max-ttl = 1h".encode("utf-16-le").decode(), "UTF-16"),
    ("#" * (1 << 20) + "\n", "1 MiB"),
], ids=lambda text: repr(text[:20]))
def test_a_bad_config_file_is_78_and_names_file_and_key(unstarted, text, names):
    message = refusal(configured(unstarted, text), 78)
    assert "agent.conf" in message and names in message


def test_a_named_config_file_must_exist(unstarted):
    unstarted.flags += ["--config", "missing.conf"]
    assert "missing.conf" in refusal(unstarted, 78)
