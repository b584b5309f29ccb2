import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "wire")

from harness import Agent, Sandbox  # noqa: E402


@pytest.fixture
def box():
    # Short, for the limit on socket paths, and open to the other users that tests act as.
    folder = Path(tempfile.mkdtemp(prefix="nodelock.", dir="/tmp"))
    folder.chmod(0o755)
    sandbox = Sandbox(folder)
    try:
        yield sandbox
        sandbox.close()
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def unstarted(box):
    agent = Agent(box)
    yield agent
    if agent.process and agent.process.poll() is None:
        agent.thaw()
        agent.stop()


@pytest.fixture
def agent(unstarted):
    return unstarted.start()


@pytest.fixture(params=["agent"])
def either(request):
    """Each kind of agent in turn."""
    return request.getfixturevalue(request.param)
