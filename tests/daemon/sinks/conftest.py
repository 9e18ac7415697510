from contextlib import ExitStack, closing

import pytest

from tests.support import services, vendors
from tests.support.authority import Authority
from tests.support.post import Post


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture(autouse=True)
def chat_secret(monkeypatch):
    monkeypatch.setenv("CHAT_SECRET", vendors.SECRET)


@pytest.fixture
def channel(opened, tmp_path):
    """A vendor's mock and a courier to it, on one fake clock."""

    def make(kind, keys=""):
        vendor = opened(kind())
        post = opened(Post(tmp_path / "state", vendor.toml(keys)))
        vendor.clock = lambda: post.now
        return vendor, post

    return make


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


@pytest.fixture
def alertmanager(tmp_path):
    with services.Alertmanager(tmp_path / "alertmanager") as server:
        yield server
