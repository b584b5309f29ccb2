"""A flipped bit in the node's files is harmless, or gives 74."""

import random
import sqlite3
from contextlib import closing

import pytest

from harness import SANITIZED, finish, until

FLIPS = 20 if SANITIZED else 60


def view(agent):
    page = agent.call("list")
    for hold in page["holds"]:
        del hold["remaining_ms"]
    return page


class Stored:
    """The files of a stopped agent with holds, a halt and a history."""

    def __init__(self, agent):
        self.agent, self.note = agent, agent.folder / "agent.db-token"
        for i in range(8):
            agent.acquire(f"reboot{i}", "--reason", "x" * 60)
        agent.cli("release", "halted", "--halt", "--token", agent.acquire("halted"))
        self.view = view(agent)
        agent.stop()
        self.files = {path: path.read_bytes() for path in agent.folder.glob("agent.db*")}

    def used_bytes(self, table):
        """Returns the offsets of the table's first page that are not free space."""
        with closing(sqlite3.connect(f"file:{self.agent.db}?immutable=1", uri=True)) as database:
            [(page,)] = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?",
                                         [table])
        start, image = (page - 1) * 2048, self.files[self.agent.db]
        cells, content = (int.from_bytes(image[start + at:start + at + 2], "big") for at in (3, 5))
        return [*range(start, start + 8 + 2 * cells), *range(start + content, start + 2048)]

    def flips(self, path, offsets, count=FLIPS):
        """Starts the agent on each of some flips. Yields whether it runs."""
        agent, dice = self.agent, random.Random(1)
        for _ in range(count):
            for each, image in self.files.items():
                each.write_bytes(image)
            image = bytearray(self.files[path])
            image[dice.choice(offsets)] ^= 1 << dice.randrange(8)
            path.write_bytes(image)
            process = agent.box.start(agent.command())
            runs = any("ready on" in line for line in process.stderr)
            if runs:
                assert view(agent) == self.view and agent.acquire("next") == 10
                agent.call("resume", name="halted", token=9)
                agent.cli("history")
                process.terminate()
            finish(process, 0 if runs else 74)
            yield runs


@pytest.fixture
def stored(unstarted):
    return Stored(unstarted.start("--reserve-mb", "0"))


@pytest.mark.parametrize("table", ["head", "holds", "halts"])
def test_a_flip_among_the_locks_is_harmless_or_refused(stored, table):
    assert False in list(stored.flips(stored.agent.db, stored.used_bytes(table)))


def test_a_flip_in_the_schema_is_harmless_or_refused(stored):
    image = stored.files[stored.agent.db]
    schema = range(int.from_bytes(image[105:107], "big"), 2048)
    assert False in list(stored.flips(stored.agent.db, schema, 3 * FLIPS))


@pytest.mark.parametrize("offset", [18, 19, 21, 28, 47, 52, 55, 59, 63, 67])
def test_a_flip_in_the_header_is_harmless_or_refused(stored, offset):
    assert len(list(stored.flips(stored.agent.db, [offset], 8))) == 8


def test_a_flip_in_the_history_costs_no_hold(stored):
    assert all(stored.flips(stored.agent.db, stored.used_bytes("history")))


def test_a_flip_in_the_token_file_costs_no_hold(stored):
    assert all(stored.flips(stored.note, range(len(stored.files[stored.note]))))


def test_a_history_that_is_destroyed_is_dropped_once(stored):
    agent, start = stored.agent, stored.used_bytes("history")[0]
    with open(agent.db, "r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 2048)
    agent.start().acquire("new")
    agent.restart()
    assert agent.log().count("its history is dropped") == 1
    assert len(view(agent)["holds"]) == 9 and agent.kinds("new") == ["acquired"]


def test_the_token_file_may_be_emptied_under_the_agent(agent):
    note = agent.folder / "agent.db-token"
    agent.acquire("x")
    note.write_bytes(b"")
    token = agent.acquire("y")
    until(lambda: int(note.read_text().split()[0]) == token + 1)
