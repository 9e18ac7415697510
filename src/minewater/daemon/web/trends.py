"""The routes behind a station's charts: its past, and the alarms that mark it."""

import math
from collections.abc import Mapping
from typing import Any

from minewater.core.events import Alarm, decode_alarm, rule_of
from minewater.core.series.units import SAME
from minewater.core.times import DAY_S, parse_duration
from minewater.core.words import series_name
from minewater.daemon.overview import Overview
from minewater.daemon.store.schema import opened
from minewater.daemon.trend import Period
from minewater.daemon.web import live
from minewater.daemon.web.access import Denied
from minewater.processors.state import StationState
from minewater.site.built_in import OBSERVATION
from minewater.site.file import Site

WHOLE = "all"
SPANS_S = {span: parse_duration(span) for span in ("1h", "24h", "7d", "30d", "90d", "365d")}
MONTH_S = SPANS_S["30d"]
READINGS_IN_VIEW, FEWEST_IN_VIEW = 100, 20  # what a first period should hold, and past a month
SHORTEST_S, FURTHEST_S = 1.0, 1e11
MARK_BUCKETS = 100

# SQLite takes the other columns from the row that has the least time.
_MARKS = """SELECT min(time), count(*), alarm FROM steps
    WHERE station = :station AND time >= :since AND time < :until
    AND state IN ('raised', 'recurred', 'worsened')
    GROUP BY CAST(time / :bucket_s AS INTEGER), level, rule ORDER BY 1"""


def read_period(query: Mapping[str, str], now: float) -> Period | None:
    """`from` and `to`, or a `span` up to `to` or to now. None is the whole record."""
    if (span := query.get("span")) == WHOLE:
        return None
    try:
        until = float(query.get("to", now))
        since = float(query["from"]) if span is None else until - SPANS_S[span]
    except (KeyError, ValueError):
        since = until = math.nan
    if not (since > -FURTHEST_S and since + SHORTEST_S <= until < FURTHEST_S):
        raise Denied(
            400,
            f"give `span` as one of {', '.join(SPANS_S)} or {WHOLE}, "
            "or `from` and a later `to` in seconds since 1970",
        )
    return Period(since, until if "to" in query else until + SHORTEST_S)


def first_period(state: StationState, has_flow_model: bool, now: float) -> dict[str, Any]:
    """A span that has readings in it, and where it ends if that cannot be now."""
    gaps_s = sorted(filter(None, state.cadence["reading_gaps_s"].tolist()))
    least_s = MONTH_S if has_flow_model else math.inf
    if gaps_s and not has_flow_model:
        gap_s = gaps_s[len(gaps_s) // 2]
        least_s = max(min(gap_s * READINGS_IN_VIEW, MONTH_S), gap_s * FEWEST_IN_VIEW)
    span = next((span for span, span_s in SPANS_S.items() if span_s >= least_s), WHOLE)
    times = [time for time, _ in (state.measured or state.signals).values()]
    if has_flow_model and (day := state.signals.get("flow.predicted")):
        times.append(day[0] + DAY_S)
    newest, span_s = max(times, default=now), SPANS_S.get(span, math.inf)
    return {"span": span, "ends": newest + span_s / 50 if now - newest > span_s / 2 else None}


def limit_lines(overview: Overview, station: str) -> list[dict[str, Any]]:
    """The fixed limits of the rules, the permit and the storage, in the site's units."""
    site, storage = overview.site, overview.site.stations[station].storage
    lines = [
        (rule_of(trigger.rule.id), signal, test.own.limit)
        for trigger in overview.rulebook.at.get(station, {}).values()
        for test in trigger.tests
        for signal in test.speaks_for_it
        if not test.span_s and test.station in ("", station)
    ]
    lines += [
        (kind, limit.signal, threshold.number)
        for limit in site.limits
        for kind, threshold in limit.thresholds.items()
        if station in limit.stations and not (threshold.text or limit.season)
    ]
    lines += [("spill_level", "level_m", storage.spill_level_m)] if storage else []
    return [
        {"rule": rule, "signal": signal, "limit": site.display(signal).number(limit)}
        for rule, signal, limit in lines
    ]


def marks(overview: Overview, station: str, period: Period, language: str) -> list[dict[str, Any]]:
    """The alarms and observations. Those of one rule that a chart could not part are counted."""
    site, bucket_s = overview.site, period.length_s / MARK_BUCKETS
    keys = period._asdict() | {"station": station, "bucket_s": 2 ** math.ceil(math.log2(bucket_s))}
    with opened(site.about.state_dir, steps=True) as db:
        rows = db.execute(_MARKS, keys).fetchall()
    seen = {OBSERVATION, *(rule.id for rule in site.rules if rule.observation)}
    return [_mark(decode_alarm(own), seen, language) | {"count": count} for _, count, own in rows]


def _mark(alarm: Alarm, observations: set[str], language: str) -> dict[str, Any]:
    seen = alarm.rule in observations
    own = {"id": alarm.id, "at": alarm.time, "level": alarm.level, "observation": seen}
    return own | live.worded(alarm, language)


def as_shown(site: Site, trends: dict[str, Any], language: str) -> dict[str, Any]:
    """With labels, and in the site's units."""
    for name, series in trends["series"].items():
        if (shown := site.display(name)).to_standard != SAME:
            series["values"] = [shown.number(value) for value in series["values"]]
        series |= {"unit": shown.unit, "label": series_name(name, language)}
    flow = site.display("flow_m3s")
    for day in trends["flow_days"]:  # its time, flow, band and freshet
        day[1:4] = (None if m3s is None else flow.number(m3s) for m3s in day[1:4])
    return trends
