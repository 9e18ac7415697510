"""Enters a station's readings in the ledger of one limit, and says what follows from each."""

import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from minewater.core.batch import BOUND_SIGNS
from minewater.core.quantities import Value, as_number
from minewater.core.series.registry import fractions_of, measured_as
from minewater.core.times import HOUR_S, INSTANT_S, LONG_AGO, day_start, site_day
from minewater.core.words import say
from minewater.processors.alarms.thresholds import WOBBLE_SHARE
from minewater.processors.permit import periods
from minewater.processors.permit.calendar import MISSED_AFTER, OVERDUE_AFTER, month_of, next_due
from minewater.processors.permit.ledger import KEEP_SAMPLES, Day, Ledger, Moment, Values
from minewater.processors.permit.periods import Arrival
from minewater.processors.permit.results import Tally, Verdict, assess
from minewater.processors.permit.statements import OF_A_SAMPLE, Statement, Words
from minewater.site.file import Site
from minewater.site.permit import Limit, limits_at

KEEP_DAYS, KEEP_DAYS_FOR_A_LOAD = 62, 400
SETTLE_S = HOUR_S  # how long a value that wobbles around its limit must stay within it
SAME_EVENT_S = 12 * HOUR_S  # exceedances that are further apart each call people
PARTS_S = HOUR_S  # how long the rest of a sample's results may take


class Judged(NamedTuple):
    verdict: Verdict
    name: str  # the fraction that was judged
    value: Value
    limit: float


class Assessed(NamedTuple):
    tally: Tally
    checks: dict[str, Judged]


class Account:
    def __init__(self, site: Site, limit: Limit) -> None:
        self.limit, self.version = limit, zlib.crc32(repr((limit, site.about.timezone)).encode())
        self._results, self._inputs = fractions_of(limit.signal), limit.inputs
        self._names = (*self._results, *self._inputs)
        units = site.about.units
        shown_in = units.get(limit.signal) or units.get(measured_as(limit.signal))
        self._words = Words(site.display(limit.signal), shown_in, site.zone)
        self._keep_days = KEEP_DAYS_FOR_A_LOAD if limit.annual_load_kg else KEEP_DAYS
        self._assess = lru_cache(2048)(partial(_assess, limit, self._names))  # loggers repeat

    def take(
        self, ledger: Ledger, values: Values, sample_id: str, whole_day: bool, arrival: Arrival
    ) -> list[Statement]:
        time, limit = arrival.time, self.limit
        day, said, has_result = site_day(time, self._words.zone), list[Statement](), False
        if own := {name: values[name] for name in self._names if name in values}:
            moment = ledger.moments.get(time) or ledger.spare.pop(time, None) or Moment()
            moment.merge(sample_id, own)
            has_result = any(n in own for own in moment.samples.values() for n in self._results)
            if not has_result:
                ledger.spare[time] = moment
            elif not ledger.is_folded(time, day):
                ledger.moments[time] = moment
            said += self._judge(ledger, moment, arrival, day) if has_result else ()
        if limit.annual_load_kg:
            if limit.flow in values:
                ledger.load_day *= bool(ledger.flows)
                self._take_flow(ledger, as_number(values[limit.flow]), time, day, whole_day)
            if (
                day != ledger.load_day
                or whole_day
                or (has_result and not periods.is_logged(ledger))
            ):
                ledger.load_day = day
                said += periods.of_year(limit.annual_load_kg, ledger, day, arrival, self._words)
        while len(ledger.moments) > KEEP_SAMPLES:
            oldest = min(ledger.moments)
            ledger.fold(oldest, site_day(oldest, self._words.zone), self._keep_days)
        ledger.trim(self._keep_days)
        return said

    def glance(self, values: Values, arrival: Arrival) -> list[Statement]:
        """A reading from the future may show an exceedance, and is not kept."""
        said = self.take(Ledger(), values, "", False, arrival)
        return [own for own in said if own.holds and own.aspect in OF_A_SAMPLE]

    def review(
        self, ledger: Ledger, measured: Mapping[str, tuple[float, Value]], now: float
    ) -> list[Statement]:
        """Judge what is known by a limit that is new or has changed. Settings clear nothing."""
        said: list[Statement] = []
        for name in self._names if not (ledger.version or ledger.moments) else ():
            if name in measured:
                time, value = measured[name]
                self.take(ledger, {name: value}, "", False, Arrival(time, time))
        ledger.version, ledger.load_day = self.version, 0
        for time in sorted(ledger.moments):
            self._count(ledger, ledger.moments[time], time, site_day(time, self._words.zone))
        for number, month in ledger.months.items():  # new settings raise nothing for past months
            month.failed = number < max(ledger.months) and month.tally.verdict == Verdict.EXCEEDED
        if ledger.moments:
            time = max(ledger.moments)
            arrival = Arrival(time, now)
            said += self._judge(
                ledger, ledger.moments[time], arrival, site_day(time, self._words.zone)
            )
        said += self._due(ledger, Arrival(now, now))
        return [own._replace(is_news=False) for own in said if own.holds]

    def _count(self, ledger: Ledger, moment: Moment, time: float, day: int) -> Assessed:
        """Of the samples of one time, the worst speaks. Each may use another's hardness."""
        tally, checks = Tally(), dict[str, Judged]()
        samples = moment.samples.values()
        shared = {n: own[n] for own in samples for n in self._inputs if n in own}
        for values in samples if self.limit.applies_on(day) else ():
            if any(name in values for name in self._results):
                found = self._assess(tuple(map((shared | values).get, self._names)))
                tally = tally.plus(found.tally)
                for kind, own in found.checks.items():
                    if kind not in checks or own.verdict > checks[kind].verdict:
                        checks[kind] = own
        if time in ledger.moments:
            ledger.recount(month_of(day), time, tally)
        return Assessed(tally, checks)

    def _judge(
        self, ledger: Ledger, moment: Moment, arrival: Arrival, day: int
    ) -> Iterator[Statement]:
        limit, time, is_first = self.limit, arrival.time, ledger.newest == LONG_AGO
        tally, checks = found = self._count(ledger, moment, time, day)
        if not limit.applies_on(day):
            for aspect in (
                *limit.thresholds,
                *["mean_near"] * bool(limit.monthly_mean),
                "unjudged",
            ):
                if time > ledger.newest:
                    yield Statement(aspect, time, False, say("season-over"), None, arrival.doubt)
            return
        is_newest = bool(tally.results) and time > ledger.newest
        if is_newest:
            ledger.step_s, ledger.newest = 0.0 if is_first else time - ledger.newest, time
            every_s = limit.sample_every.seconds if limit.sample_every else 0.0
            seen_s = 0.0 if arrival.history else min(arrival.received - arrival.now, every_s)
            ledger.lag_s = limit.lab_takes.seconds if limit.lab_takes else seen_s
        for kind in OF_A_SAMPLE:
            if kind in checks:
                yield from self._checked(ledger, moment, kind, checks[kind], arrival)
        moment.exceeds = tuple(k for k in OF_A_SAMPLE if k in checks and _exceeds(checks[k]))
        yield from self._unjudged(ledger, found, arrival, is_first)
        if limit.monthly_mean and tally.results and time in ledger.moments:
            yield from periods.of_month(limit, ledger, month_of(day), arrival, self._words)
        if is_newest:
            yield from self._due(ledger, arrival)

    def _checked(
        self, ledger: Ledger, moment: Moment, kind: str, own: Judged, arrival: Arrival
    ) -> Iterator[Statement]:
        time, exceeds = arrival.time, _exceeds(own)
        since_s = time - ledger.exceeded_at.get(kind, LONG_AGO)
        if exceeds:
            ledger.exceeded_at[kind] = time
        elif own.verdict != Verdict.MET or (
            0 < since_s < SETTLE_S
            and abs(as_number(own.value) - own.limit) < WOBBLE_SHARE * abs(own.limit)
        ):
            return
        is_new = exceeds and kind not in moment.exceeds and time in ledger.moments
        is_news = is_new and abs(since_s) > SAME_EVENT_S and not arrival.history
        cause = self._words.cause(own.name, time, own.value, kind, own.limit)
        message = self._words.result(cause, kind, exceeds)
        yield Statement(kind, time, exceeds, message, cause, arrival.doubt, is_news)

    def _unjudged(
        self, ledger: Ledger, found: Assessed, arrival: Arrival, is_first: bool
    ) -> Iterator[Statement]:
        """A result that lacks its hardness, or is in another fraction, may yet be completed."""
        words, time, (last, since) = self._words, arrival.time, ledger.unjudged or (LONG_AGO, None)
        unsure = [own for own in found.checks.values() if own.verdict == Verdict.UNJUDGED]
        if not found.tally.results and not is_first:
            return
        if found.tally.results and not unsure:
            settled = time == last or (time > last and arrival.received > (since or 0) + PARTS_S)
            if is_first or (ledger.unjudged and settled):
                ledger.unjudged = None
                yield Statement("unjudged", arrival.now, False, say("judged-again"))
            return
        since = arrival.received if since is None else since
        ledger.unjudged, due = (max(time, last), since), arrival.at(since + PARTS_S)
        what = {"name": self.limit.signal, "when": words.when(time)}
        if not unsure:
            why = say("unjudged-fraction", **what)
        elif isnan(unsure[0].limit):
            why = say("unjudged-input", input=", ".join(self._inputs), **what)
        else:
            amount, limit = words.amount(unsure[0].value), words.amount(unsure[0].limit)
            why, due = say("unjudged-bound", amount=amount, limit=limit, **what), arrival.now
        yield Statement("unjudged", due, True, why)

    def _due(self, ledger: Ledger, arrival: Arrival) -> Iterator[Statement]:
        """A sample is known only by its result, so each waits as long as the last result took."""
        if not self.limit.sample_every:
            return
        every_s, words = self.limit.sample_every.seconds, self._words
        last = None if ledger.newest == LONG_AGO else ledger.newest
        due = next_due(self.limit, arrival.received if last is None else last, words.zone)
        for aspect, share, how in (
            ("due", OVERDUE_AFTER, "sample-due-since"),
            ("missed", MISSED_AFTER, "sample-missed-on"),
        ):
            late = due + share * every_s + ledger.lag_s
            if late > arrival.received:
                yield Statement(aspect, arrival.now, False, say("sample-came"))
            yield Statement(aspect, arrival.at(late), True, words.sample(how, due, every_s, last))

    def _take_flow(
        self, ledger: Ledger, flow_m3s: float, time: float, day: int, whole_day: bool
    ) -> None:
        own = ledger.flows.get(day)
        if whole_day and (own is None or own.count == 1):
            end = day_start(day + 1, self._words.zone)
            ledger.flows[day] = Day(time, end - INSTANT_S, 1, flow_m3s)
        elif not (whole_day or (own and own.holds(time))):
            ledger.flows.setdefault(day, Day(time, time)).add(time, 1, flow_m3s)


def accounts(site: Site) -> dict[str, dict[str, Account]]:
    """By station, and then by the name of the limit."""
    own = {id(limit): Account(site, limit) for limit in site.limits}
    stations = dict.fromkeys(station for limit in site.limits for station in limit.stations)
    return {
        station: {name: own[id(limit)] for name, limit in limits_at(site.limits, station).items()}
        for station in stations
    }


def _exceeds(own: Judged) -> bool:
    return own.verdict == Verdict.EXCEEDED


def _assess(limit: Limit, names: tuple[str, ...], values: tuple[Value | None, ...]) -> Assessed:
    """One sample, by the arithmetic that the report applies to a month of them."""
    samples = {}
    for name, value in zip(names, values, strict=True):
        sign, number = (value[0], float(value[1:])) if isinstance(value, str) else ("", value)
        bound = BOUND_SIGNS.index(sign)
        samples[name] = np.array([nan if number is None else number]), np.array([bound])
    found, checks = assess(limit, samples), {}
    tally = Tally(*found.tallies[0].tolist())
    for kind, (verdicts, limits, fraction) in found.checks.items():
        own = names[fraction[0]], values[fraction[0]] or 0.0, float(limits[0])
        checks[kind] = Judged(Verdict(verdicts[0]), *own)
    if limit.monthly_mean and tally.unsure:
        place = found.fraction[0]
        own = names[place], values[place] or 0.0, float(found.mean_limits[0])
        checks["monthly_mean"] = Judged(Verdict.UNJUDGED, *own)
    return Assessed(tally, checks)
