import pytest
from playwright.sync_api import expect

from tests.support.browser import Screen, chromium
from tests.support.daemon import HIGH_INFLOW, DaemonProcess

ROLES = "feed", "view", "operate"

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A daemon with all three tokens, which are in its `tokens`."""
    folder, tokens = tmp_path_factory.mktemp("guarded"), {r: f"{r}-{r[0] * 20}" for r in ROLES}
    keys = "".join(f'{role}_token_env = "{role}"\n' for role in ROLES)
    running = DaemonProcess(folder, HIGH_INFLOW, env=tokens, http_keys=keys)
    running.tokens = tokens
    running.bearer = {role: {"Authorization": f"Bearer {tokens[role]}"} for role in ROLES}
    running.start()
    yield running
    running.kill()


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright runs, `asyncio.run` cannot."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def screen(browser):
    """Whatever a test does, no script may fail and nothing may be asked of another host."""
    screens = []

    def open_on(running, **options):
        screens.append(Screen(browser, running.url, **options))
        return screens[-1]

    yield open_on
    for one in screens:
        one.context.close()
        assert one.errors == []
        assert {url.split("/")[2] for url in one.requests} == {one.url.split("/")[2]}
