"""What a ledger says of a month's mean and a year's load, while there is still time to act."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np

from minewater.core.events import Doubt
from minewater.core.times import DAY_S, HOUR_S, MINUTE_S, day_start
from minewater.core.words import say
from minewater.processors.permit import loads
from minewater.processors.permit.calendar import month_of, month_span, year_span
from minewater.processors.permit.ledger import Ledger
from minewater.processors.permit.results import Verdict, is_above
from minewater.processors.permit.statements import NEAR, NOW_OVER, OVER, WITHIN, Statement, Words
from minewater.site.permit import Limit

NEAR_SHARE, CALM_SHARE = 0.9, 0.85  # of a mean's limit. Only a logger's needs the second
REACH = 1.5  # times the limit. If the samples to come may average more, the month is safe
LOAD_NEAR_SHARE = 0.5  # of a year's load, before its pace is worth a warning
FIRST_FLOW_S = 7 * DAY_S  # after the first result
LOGGED_S = 6 * HOUR_S  # results that come closer together than this are a logger's
DELIVERY_S, HISTORY_S = 5.0, MINUTE_S  # for the rest of an upload to arrive


class Arrival(NamedTuple):
    time: float
    received: float
    history: bool = False
    doubt: Doubt | None = None

    @property
    def now(self) -> float:
        return min(self.time, self.received)

    def at(self, due: float) -> float:
        """What is overdue already may yet be answered by the same upload."""
        return max(due, self.received + (HISTORY_S if self.history else DELIVERY_S))


def is_logged(ledger: Ledger) -> bool:
    return 0 < ledger.step_s <= LOGGED_S


def of_month(
    limit: Limit, ledger: Ledger, month: int, arrival: Arrival, words: Words
) -> Iterator[Statement]:
    """A mean that is over its limit fails its month, unless the month is young and can recover."""
    latest = max(own for own, kept in ledger.months.items() if kept.tally.results)
    own, (start, end), now = ledger.months[month], month_span(month, words.zone), arrival.now
    tally, logged = own.tally, is_logged(ledger)
    every_s = limit.sample_every.seconds if limit.sample_every else 0.0
    every_s = ledger.step_s if logged else every_s
    more = ceil((end - own.last) / every_s) - 1 if every_s and month == latest else 0
    over = tally.verdict == Verdict.EXCEEDED
    lost = is_above(tally.sure_total / (tally.results + more), tally.limit)
    was, own.failed = own.failed, over and (own.failed or lost or own.last >= (start + end) / 2)
    if arrival.history and month < latest - 1:
        return

    def says(aspect: str, holds: bool, how: str, of: int = month, advice: str = "") -> Statement:
        its = ledger.months[of]
        cause = words.cause(limit.signal, its.last, its.tally.mean, "mean", its.tally.limit)
        message = words.month(of, its.tally, how) + advice
        return Statement(aspect, now, holds, message, cause if its.tally.limits else None)

    # An earlier month that ended over its limit, with samples still due.
    closed = [
        number
        for number, other in ledger.months.items()
        if number < month and not other.failed and other.tally.verdict == Verdict.EXCEEDED
    ]
    for number in closed:
        ledger.months[number].failed = True
        yield says("monthly_mean", True, OVER, number)
    advice = words.advice(tally, more, logged) if month == latest else ""
    unsound = arrival.doubt or ("partial" if tally.verdict == Verdict.UNJUDGED else None)
    latest_is_over = ledger.months[latest].tally.verdict == Verdict.EXCEEDED
    if own.failed and (month == latest or not was):
        yield says("monthly_mean", True, OVER, advice=advice)._replace(is_news=not was)
    elif over and not own.failed:
        yield says("monthly_mean", True, OVER)._replace(time=arrival.at(end + ledger.lag_s))
    elif (month == latest or was) and not (over or closed or latest_is_over):
        yield says("monthly_mean", False, WITHIN)._replace(doubt=unsound)

    if month == latest and tally.limits:
        near = tally.mean > NEAR_SHARE * tally.limit
        if not logged:  # or it would be over, if the rest were like the last
            near = (near or own.last_value > tally.room(more)) if more else near and not every_s
            likely = more or max((end - own.last) // (ledger.step_s or end - start), 1)
            near = near and tally.room(likely) < max(REACH * tally.limit, own.last_value)
        if own.failed:
            yield says("mean_near", False, NOW_OVER)
        elif near and (not logged or own.last >= start + DAY_S):
            yield says("mean_near", True, NEAR, advice=advice)
        elif not logged or tally.mean <= CALM_SHARE * tally.limit:
            yield says("mean_near", False, WITHIN)._replace(doubt=unsound)


def of_year(
    limit_kg: float, ledger: Ledger, day: int, arrival: Arrival, words: Words
) -> Iterator[Statement]:
    """The load is from daily means of flow. The report has it from every reading."""
    results = [((d.first + d.last) / 2, d.total, d.count) for d in ledger.folded.values()]
    results += [(time, m.tally.total, m.tally.results) for time, m in ledger.moments.items()]
    points = np.array([(time, total / count) for time, total, count in results if count])
    if not len(points):
        return
    if not ledger.flows:
        why = say("load-no-flow", name=words.display.name)
        due = arrival.at(float(points[:, 0].min()) + FIRST_FLOW_S)
        yield Statement("load_unjudged", due, True, why)
        return
    yield Statement("load_unjudged", arrival.now, False, say("load-has-flow"))
    zone, days, year = words.zone, ledger.flows, month_of(day) // 12
    flows = np.array([(day_start(n, zone), own.total / own.count) for n, own in days.items()])
    flow = loads.line(flows[:, 0], flows[:, 1], np.ones(len(flows), bool), zone)
    concentration = loads.line(points[:, 0], points[:, 1], np.zeros(len(points), bool), zone)
    start, end = year_span(month_of(day), zone)
    since, until = max(start, days[min(days)].first), min(end, days[max(days)].last)
    found = loads.load_so_far(flow, concentration, since, until)
    load_kg = float(found.load_kg[0]) if found else 0.0

    def says(aspect: str, holds: bool, how: str) -> Statement:
        message = words.load(year, load_kg, limit_kg, how)
        return Statement(aspect, arrival.now, holds, message, doubt=arrival.doubt)

    over, is_current = is_above(load_kg, limit_kg), until < end
    is_news = over and year not in ledger.failed_years
    ledger.failed_years = [own for own in ledger.failed_years[-1:] if own != year] + [year] * over
    if is_news or is_current:
        yield says("annual_load", over, OVER if over else WITHIN)._replace(is_news=is_news)
    if is_current:
        at_this_pace = load_kg * (end - since) / max(until - since, 1.0)
        if not over and load_kg > LOAD_NEAR_SHARE * limit_kg and at_this_pace > limit_kg:
            yield says("load_near", True, NEAR)
        elif over or load_kg <= LOAD_NEAR_SHARE * limit_kg or at_this_pace <= NEAR_SHARE * limit_kg:
            yield says("load_near", False, NOW_OVER if over else WITHIN)
