"""Who gets to see command lines and their output."""

import json

from harness import needs_namespaces

pytestmark = needs_namespaces


def public_text(node):
    files = [file for file in (node.folder / "state").iterdir() if file.stat().st_mode & 0o044]
    return "".join(file.read_text() for file in files)


def test_only_root_sees_command_lines_and_output(node):
    node.configure("blocker = PASSWORD=hunter2 test -e free\n"
                   "health-check = sh -c 'echo hunter2; exit 1'\nhealth-wait = 0")
    node.hook("failed", "page", "env >told")
    assert "hunter2" in node.once(code=75) and "hunter2" in node.run("status", code=75).out
    assert "the blocker 'test'" in public_text(node) and "hunter2" not in public_text(node)
    (node.folder / "free").touch()
    node.once()
    node.boot()
    node.once(code=80)
    told = (node.folder / "told").read_text()
    assert "the health check 'sh'" in told and "hunter2" not in told + public_text(node)
    assert node.status(code=80)["output"] == "hunter2"


def test_what_an_earlier_release_has_stored_is_cleaned(node):
    node.sentinel.unlink()
    (node.folder / "state").mkdir()
    details = ["the blocker 'curl -u me:hunter2 x' exited with 7", "the health check 'psql hunter2"]
    (node.folder / "state/state.json").write_text(json.dumps({
        "format": 1, "last_failure": {"text": "a hook has failed", "output": "hunter2"},
        "history": [{"number": 1, "outcome": "failed", "detail": text} for text in details]}))
    node.once()
    history = node.run("history").out
    assert "'curl' exited with 7" in history and "hunter2" not in history + public_text(node)


def test_a_reason_reaches_hooks_as_text(node):
    node.hook("pre-reboot", "tell", 'printf %s "$NODELOCK_REBOOT_REASON" >told')
    node.run("request", "--reason", "one\ntwo\x1b[2J")
    node.once()
    assert (node.folder / "told").read_text().isprintable()
