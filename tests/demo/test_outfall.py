"""The demo's outfall, under the demo's own permit."""

from itertools import takewhile

from minewater.core.times import DAY_S
from minewater.daemon.report.month import Month
from minewater.daemon.report.record import read_steps
from minewater.demo import outfall
from minewater.demo.starter import write_demo
from minewater.demo.story import OPENS_AT, script
from minewater.site.file import load_site
from tests.support.permit import recorded


def test_selenium_is_warned_of_a_week_before_its_month_fails(tmp_path):
    steps = takewhile(lambda step: step[0] < OPENS_AT + 33 * DAY_S, script())
    inputs = [(now, r) for now, readings in steps for r in readings if r.station == outfall.STATION]
    text = write_demo(tmp_path).read_text("utf-8")
    site = load_site(recorded(tmp_path, text, inputs))
    february, march = (Month(site, month, 4e9) for month in ("2026-02", "2026-03"))
    warned, failed = (
        step
        for step in read_steps(site, march.period)
        if step.state == "raised" and step.rule.startswith(("limit", "sample"))
    )
    assert (warned.rule, failed.rule) == ("limit-near", "limit")
    assert "The mean is 47 µg/L after three samples. The next must be under 59." in warned.message
    assert failed.time - warned.time == 7 * DAY_S
    assert [own.limits[0].to_json()["verdict"] for own in (february, march)] == ["met", "exceeded"]
