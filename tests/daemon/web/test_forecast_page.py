"""A flow station's week and melt season, in a real browser against a real daemon."""

from datetime import date, timedelta
from itertools import islice

import pytest
from playwright.sync_api import expect

from minewater.demo import simulator
from tests.support.browser import PHONE, Screen, chromium
from tests.support.daemon import MODELS, DaemonProcess
from tests.support.waiting import http

LAST_DAYS = {"spring": date(2024, 3, 15), "autumn": date(2024, 10, 15)}
SITE = "".join(
    f'[stations.{name}]\nflow_model = "{MODELS}/toe-drain"\nweather = "{name}"\n'
    for name in LAST_DAYS
)

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    running = DaemonProcess(tmp_path_factory.mktemp("mine"), SITE)
    running.start()
    for name, last in LAST_DAYS.items():
        days = islice(simulator.days(last - timedelta(79), 5), 80)
        running.post([{"station": name, "time": str(d.date), "values": d.weather()} for d in days])
    running.settle()
    yield running
    running.kill()


def test_the_week_has_dated_rows_and_the_season_shows_only_in_spring(mine):
    (said,) = (s for s in http(f"{mine.url}/api/stations")[1] if s["station"] == "spring")
    with chromium() as browser:
        screen = Screen(browser, mine.url, PHONE)
        page = screen.open("/#/station/spring")
        expect(page.locator("table.week th[scope=row]")).to_contain_text(
            [f"03-{day} *" for day in range(16, 23)]
        )
        expect(page.locator(".forecast")).to_contain_text(
            "Out of date: no weather since 2024-03-15"
        )
        shown = page.locator("table.season td").all_inner_texts()[:3]
        assert [1e6 * float(text) for text in shown] == pytest.approx(
            [said["values"][f"flow.outlook.p{share}.volume_m3"] for share in (10, 50, 90)], rel=0.01
        )
        screen.open("/#/station/autumn")
        expect(page.locator("table.week")).to_contain_text("Wed 10-16")
        expect(page.locator("table.season")).to_have_count(0)
        assert screen.errors == []
