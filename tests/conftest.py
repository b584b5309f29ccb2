import shutil
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

pytest.register_assert_rewrite("cluster", "harness", "node", "wire")

from cluster import ON_KUBERNETES, Cluster, FleetAgent  # noqa: E402
from harness import Agent, Sandbox  # noqa: E402
from kube import Kubernetes, KubernetesAgent  # noqa: E402
from node import Admin, Node  # noqa: E402


# A background job starts with these ignored, and the programs under test would inherit that.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@contextmanager
def sandboxed():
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
def box():
    with sandboxed() as sandbox:
        yield sandbox


def stopped_cleanly(agent):
    yield agent
    if agent.process and agent.process.poll() is None:
        agent.thaw()
        agent.stop()


@pytest.fixture
def unstarted(box):
    yield from stopped_cleanly(Agent(box))


@pytest.fixture(scope="session")
def cluster():
    """For the tests that do it no harm. Slow timers and one thread make it cheap while it idles."""
    with sandboxed() as sandbox:
        sandbox.env["GOMAXPROCS"] = "1"
        yield Cluster(sandbox, flags=["--heartbeat-interval", 500, "--election-timeout", 2500,
                                      "--backend-batch-interval", "1s"])


@pytest.fixture(scope="session")
def kubernetes():
    with sandboxed() as sandbox:
        server = Kubernetes(sandbox)
        server.start_controllers("--controllers", "garbagecollector,serviceaccount-token")
        server("create", "serviceaccount", "default")
        yield server


@pytest.fixture
def fleet(box, request):
    if ON_KUBERNETES:
        agent = KubernetesAgent(box, request.getfixturevalue("kubernetes"))
    else:
        agent = FleetAgent.apart(box, request.getfixturevalue("cluster"))
    yield from stopped_cleanly(agent.start())


@pytest.fixture
def agent(unstarted):
    return unstarted.start()


@pytest.fixture(params=["agent", "fleet"])
def either(request):
    """Each kind of agent in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def node(agent):
    """A node that needs a reboot."""
    node = Node(agent)
    node.sentinel.touch()
    node.hook("abort", "undo")
    return node


@pytest.fixture
def admin(fleet):
    return Admin(fleet)
