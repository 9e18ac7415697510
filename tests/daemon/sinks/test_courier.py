import re
import sqlite3
from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st

from minewater.core.events import LEVELS, SITE_STATION
from minewater.daemon.overview import Overview
from minewater.daemon.self_check import self_check
from minewater.daemon.sinks.triage import worst_first
from minewater.daemon.store.outbox import Parcel, lane_of
from minewater.models.catalog import Catalog
from minewater.processors.alarms.rulebook import Rulebook
from minewater.processors.engine import Outcome
from minewater.processors.state import StationState
from tests.support.post import Post, after, step
from tests.support.timeline import ZERO
from tests.support.vendors import Slack, WeCom

DOWN = [(503, {}, "")] * 999


def titles(vendor):
    return re.findall(r"^\[.*: (\S+ \w+)$", "\n".join(vendor.texts), re.MULTILINE)


def test_after_an_outage_critical_alarms_lead_but_never_pass_their_own_past(channel):
    vendor, post = channel(Slack)
    vendor.faults = DOWN.copy()
    post.notify(*(step(rule=f"r{n}", level="advisory") for n in range(200)))
    post.wait(30)
    post.notify(first := step(), after(first, "cleared"), step(level="critical"))
    vendor.faults = []
    post.wait(60)
    lane = ["high-inflow raised", "high-inflow cleared", "high-inflow raised"]
    assert titles(vendor) == lane + [f"r{n} raised" for n in range(200)]
    assert re.match(r"Test: \d+ alarm updates, 1 critical\n", vendor.texts[0])


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(LEVELS))), st.integers(0, 9))
def test_no_arrival_order_reorders_a_lane(arrivals, split):
    alarms = [step(rule=rule, level=level) for rule, level in arrivals]
    parcels = [Parcel(seq, lane_of(alarm), [alarm]) for seq, alarm in enumerate(alarms)]
    ordered = worst_first(worst_first(parcels[:split]) + parcels[split:])
    assert sorted(ordered, key=lambda p: p.lane) == sorted(parcels, key=lambda p: p.lane)


def test_one_alarm_that_is_refused_holds_up_only_its_own_lane(channel):
    vendor, post = channel(WeCom)
    bad = step(level="critical", note="poison")
    post.notify(bad, after(bad, "cleared"), step(rule="a"), step(rule="b"))
    post.wait(90)
    assert titles(vendor) == ["a raised", "b raised"]
    assert post.courier.overdue and not vendor.throttled


def test_a_delivery_that_cannot_be_recorded_is_not_repeated(channel, monkeypatch):
    vendor, post = channel(Slack)

    def full(seqs):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(post.store.outbox, "delivered", full)
        post.notify(step())
        post.wait(30)
        assert post.store.backlogs()
    post.wait(2)
    assert (len(vendor.texts), post.store.backlogs()) == (1, {})


def undelivered(post, states):
    overview = Overview(Rulebook(post.site, Catalog()), lambda: states)
    reports = post.loop.run(self_check(overview, post.disk, post.couriers, [], {}, ZERO + post.now))
    return [report.fault for report in reports if report.rule == "undelivered"]


def test_a_failing_channel_is_an_alarm_in_a_minute_and_a_second_one_is_news(opened, tmp_path):
    slack, wecom, states = opened(Slack()), opened(WeCom()), {}
    post = opened(Post(tmp_path, slack.toml() + wecom.toml()))
    slack.clock = wecom.clock = lambda: post.now
    slack.faults = DOWN.copy()
    post.notify(step())
    post.wait(55)
    assert undelivered(post, states) == []
    post.wait(5)
    assert undelivered(post, states) == ["slack-1: HTTP 503"]
    alarm = step(rule="undelivered", station=SITE_STATION, message="slack-1: HTTP 503")
    states[SITE_STATION] = StationState(standing={"undelivered": alarm})
    assert undelivered(post, states) == []

    wecom.faults = DOWN.copy()
    post.notify(step(rule="next"))
    post.wait(60)
    assert undelivered(post, states) == ["slack-1: HTTP 503; wecom-1: HTTP 503"]
    slack.faults, wecom.faults = [], []
    post.wait(20)
    assert undelivered(post, states) == [""]


def test_being_slowed_down_is_no_alarm_until_it_has_lasted(channel):
    vendor, post = channel(Slack)
    vendor.faults = [(429, {"Retry-After": "100"}, "")] * 9
    post.notify(step())
    post.wait(170)
    assert undelivered(post, {}) == []
    post.wait(10)
    assert undelivered(post, {}) == ["slack-1: HTTP 429"]


def test_undelivered_alarms_follow_to_the_new_address_of_their_own_kind(opened, tmp_path):
    old, new, other = opened(Slack()), opened(Slack()), opened(WeCom())
    with closing(Post(tmp_path, old.toml())) as post:
        post.notify(raised := step(), after(raised, "cleared"))
    opened(Post(tmp_path, new.toml() + other.toml())).wait(0)
    assert (titles(new), other.texts) == (["high-inflow raised", "high-inflow cleared"], [])


def test_a_mended_route_is_called_to_what_stands_and_only_once(opened, tmp_path):
    slack, raised = opened(Slack()), step()
    with closing(Post(tmp_path, slack.toml() + 'min_level = "critical"')) as post:
        states = {"sump": StationState(standing={raised.rule: raised})}
        post.store.checkpoint(Outcome(states, [raised], [raised]), ZERO)
    for _ in range(2):
        with closing(Post(tmp_path, slack.toml())) as post:
            post.wait(0)
    assert titles(slack) == ["high-inflow raised"]


def test_a_channel_that_is_put_back_gets_the_clear_that_it_missed(opened, tmp_path):
    slack, other, raised = opened(Slack()), opened(WeCom()), step()
    with closing(Post(tmp_path, slack.toml() + other.toml())) as post:
        post.notify(raised)
    with closing(Post(tmp_path, other.toml())) as post:
        post.notify(after(raised, "cleared"))
    opened(Post(tmp_path, slack.toml() + other.toml())).wait(0)
    assert titles(slack) == ["high-inflow raised", "high-inflow cleared"]


def test_a_busy_service_does_not_split_a_burst(channel):
    vendor, post = channel(WeCom)
    vendor.faults = [(200, {}, '{"errcode": -1}')]
    post.notify(*(step(rule=f"r{n}") for n in range(5)))
    post.wait(60)
    assert (len(vendor.texts), len(titles(vendor))) == (1, 5)
