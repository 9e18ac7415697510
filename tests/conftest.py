import os
import socket
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from tests.support import services
from tests.support.daemon import DaemonProcess, run_cli
from tests.support.kafka import Broker, Cluster
from tests.support.kafka_timeline import KafkaTimeline
from tests.support.receiver import Receiver
from tests.support.timeline import FLOW_SITE, SOURCE_SITE, Timeline, water

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
SUMP = """
[stations.pit.storage]
curve = [[0, 0], [4, 3200]]
spill_level_m = 4
pumps = {duty = "500 m3/h"}
"""

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """Compile once before the workers start, or each would, and a daemon might be slow to start."""
    if session.config.getoption("numprocesses"):
        Timeline(SOURCE_SITE + FLOW_SITE + SUMP).read(0, flow_m3s=0.1, **water("goaf"))


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no process is left to finish one alone."""
    longest = "test_training", "test_broker", "test_source.", "tests/system", "test_stack"
    items.sort(key=lambda item: [part not in item.nodeid for part in longest])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real records in ../shared/data are not here")
    return SHARED_DATA


@pytest.fixture(scope="session")
def crowsnest(data):
    return data / "flow" / "crowsnest_frank"


@pytest.fixture(scope="session")
def crowsnest_model(crowsnest, tmp_path_factory):
    """Trained once, however many processes share the tests."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "crowsnest"
    weather, flow = crowsnest / "weather.csv", crowsnest / "flow_train.csv"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "report.html").exists():
            run_cli("flow", "train", "--weather", weather, "--flow", flow, "--out", folder)
    return folder


@pytest.fixture(params=[Timeline, KafkaTimeline], ids=["embedded", "kafka"])
def timeline(request):
    """Makes a timeline from a site file's text, on each runtime in turn."""
    return request.param


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def proxy(tmp_path):
    with services.Proxy(tmp_path / "proxy") as server:
        yield server


@pytest.fixture
def only_loopback(monkeypatch):
    """A request that passed the proxy by would fail here, and not ask a name server."""
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        assert host == "127.0.0.1"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture
def influx(tmp_path):
    with services.Influx(tmp_path / "influx") as server:
        yield server


@pytest.fixture
def daemon(tmp_path):
    """Starts `minewater run` on a site file's text."""
    started = []

    def start(text, **options):
        started.append(DaemonProcess(tmp_path, text, **options))
        started[-1].start()
        return started[-1]

    yield start
    for process in started:
        process.kill()


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture
def kafka(broker):
    """Topics and workers of this test's own, on the shared broker."""
    with Cluster(broker) as cluster:
        yield cluster
