"""The report's part on the permit: a row for each limit, and then each with its samples."""

from collections.abc import Iterator
from math import nan

import numpy as np

from minewater.core.batch import BELOW, as_value, checks_of
from minewater.core.series.registry import fractions_of, unit_of
from minewater.core.times import HOUR_S, INSTANT_S, format_day, format_duration, site_day
from minewater.core.words import say, term
from minewater.daemon.report.chart import Chart, Level
from minewater.daemon.report.document import (
    Block,
    Cell,
    Figure,
    Heading,
    Mark,
    Note,
    Row,
    Table,
    When,
    Words,
    figure,
    plain,
)
from minewater.daemon.report.limits import VERDICTS, LimitMonth
from minewater.daemon.report.month import Month
from minewater.processors.permit.results import Verdict
from minewater.site.file import Site

MOST_SAMPLES = 100  # that are listed. More are a logger's, and are given by the day
MOST_DATES = 12
TONES = "unsure", "good", "unsure", "bad"
LIMITS = {"maximum": "Maximum limit", "minimum": "Minimum limit", "monthly_mean": "Mean limit"}
NON_DETECTS = {
    "half": "Non-detects count as half their detection limit.",
    "zero": "Non-detects count as zero.",
    "limit": "Non-detects count as their whole detection limit.",
}


def permit_blocks(month: Month, t: Words) -> Iterator[Block]:
    yield Heading(t("Permit limits"))
    if not month.limits:
        yield t("The site file has no limit for this month.")
        return
    pages = [Page(month.site, own, t, f"limit-{n}") for n, own in enumerate(month.limits, 1)]
    yield Table([page.summary() for page in pages])
    yield Table([page.summary() | page.details() for page in pages], t("Limits"), printed=False)
    yield t("In the charts, a hollow dot is a non-detect or other bound, or is not counted.")
    for page in pages:
        yield from page.blocks()


def verdict_mark(verdict: int, t: Words) -> Mark:
    return Mark(t(VERDICTS[verdict]), TONES[verdict])


class Page:
    def __init__(self, site: Site, own: LimitMonth, t: Words, anchor: str) -> None:
        self._site, self._own, self._t, self._anchor = site, own, t, anchor
        self._display, self._shown = site.display(own.limit.signal), own.shown()
        self._label = t.label(own.limit.signal) + own.name.removeprefix(own.limit.signal)
        self._limits = {kind: check.limits for kind, check in own.results.checks.items()}
        if own.limit.monthly_mean:
            self._limits["monthly_mean"] = own.results.mean_limits

    def summary(self) -> Row:
        own, t, limit = self._own, self._t, self._own.limit
        mean_limit = figure(self._display, own.tally.limit) or self._fixed("monthly_mean")
        return {
            t("Station"): own.station,
            t("Quantity"): Mark(self._label, anchor=self._anchor),
            t("Verdict"): verdict_mark(own.verdict, t),
            t("Unit"): self._display.unit or None,
            t("Samples"): own.count,
            t("Mean"): figure(self._display, own.tally.mean, own.tally.limit),
            t("Mean limit"): mean_limit,
            t("Highest"): self._extreme(1, "maximum"),
            t("Maximum limit"): self._fixed("maximum"),
            t("Lowest"): self._extreme(-1, "minimum") if limit.minimum else None,
            t("Minimum limit"): self._fixed("minimum"),
            t("Load (kg)"): own.load.kg if own.load else None,
            t("Exceedances"): own.exceedances,
            t("Missed samples"): len(own.missed) if limit.sample_every else None,
        }

    def details(self) -> Row:
        own, t, load = self._own, self._t, self._own.load
        return {
            t("Volume (m³)"): load.volume_m3 if load else None,
            t("Flow filled (h)"): load.filled_s / HOUR_S if load else None,
            t("Load filled (kg)"): load.filled_kg if load else None,
            t("Load this year (kg)"): own.year_load.kg if own.year_load else None,
            t("Annual limit (kg)"): own.limit.annual_load_kg,
            t("Notes"): " ".join(self._notes()),
        }

    def blocks(self) -> Iterator[Block]:
        own, t = self._own, self._t
        yield Heading(f"{own.station} · {self._label}", 3, self._anchor)
        yield " ".join(self._notes())
        if not len(own.times):
            return
        yield self._chart()
        about: Row = {t("Station"): own.station, t("Quantity"): self._label}
        about[t("Unit")] = self._display.unit or None
        listed = np.arange(len(own.times))
        if len(listed) > MOST_SAMPLES:
            yield Table(list(self._days()), t("Daily results"), about)
            odd = np.flatnonzero((own.verdicts != Verdict.MET) | (self._shown["sample"] > 0))
            listed = odd[np.argsort(-own.verdicts[odd], kind="stable")[:MOST_SAMPLES]]
            words = "Results: {}. With an id, or not meeting the limit: {}. Listed below: {}."
            more = t("The command minewater export gives them all.")
            yield Note(
                f"{t(words, len(own.times), len(odd), len(listed))} {more}", t("Sample list")
            )
        yield Table([self._sample(at) for at in sorted(listed.tolist())], t("Sample list"), about)

    def _fixed(self, kind: str) -> Cell:
        if (threshold := self._own.limit.thresholds.get(kind)) is None:
            return None
        if threshold.text:
            return Figure(self._t("formula"), self._t("formula"))
        return figure(self._display, threshold.number)

    def _extreme(self, sign: int, kind: str) -> Cell:
        """As it was reported, and so a bound if it was one."""
        if not self._own.count:
            return None
        at = int(np.nanargmax(sign * self._own.counted))
        cell = self._own.cells[fractions_of(self._own.limit.signal)[self._own.results.fraction[at]]]
        limit = float(self._limits[kind][at]) if kind in self._limits else nan
        return figure(self._display, as_value(*cell[["value", "bound"]][at].tolist()), limit)

    def _notes(self) -> Iterator[str]:
        own, t, limit = self._own, self._t, self._own.limit
        for kind, threshold in limit.thresholds.items():
            unit = self._display.unit
            if threshold.text:
                text = f"{threshold.text} {threshold.unit or unit_of(limit.signal)}"
            else:
                text = f"{self._display.text(threshold.number)} {unit}"
            yield t("{}: {}.", t(LIMITS[kind]), text.strip())
        if limit.annual_load_kg:
            yield t("{}: {}.", t("Annual limit (kg)"), plain(limit.annual_load_kg))
        if limit.season:
            yield t("It applies from {} to {}.", *limit.season)
        if limit.has_load or (self._shown["bound"] == BELOW).any():
            yield t(NON_DETECTS[limit.non_detects])
        if own.mean_verdict > Verdict.MET:
            yield t("The month's mean: {}.", t(VERDICTS[own.mean_verdict]))
        if own.load and own.load.filled_s >= HOUR_S / 10:
            yield t(
                "Flow had no data for {} h. That was filled in, and gives {} of the {} kg.",
                *map(plain, (own.load.filled_s / HOUR_S, own.load.filled_kg, own.load.kg)),
            )
        elif limit.has_load and not own.load:
            yield t("There is no load, for want of flow or of samples.")
        if own.load and not own.count:
            yield t("The load is from samples of other months.")
        if own.year_load:
            span = own.year_since, own.year_until - INSTANT_S
            dates = (format_day(site_day(time, own.period.zone)) for time in span)
            figures = map(plain, (own.year_load.kg, own.year_load.filled_kg))
            yield t(
                "The year's load from {} to {} is {} kg, of which {} was filled in.",
                *dates,
                *figures,
            )
        if own.load_verdict > Verdict.MET:
            yield t("The year's load: {}.", t(VERDICTS[own.load_verdict]))
        if limit.sample_every:
            every = format_duration(limit.sample_every.seconds)
            unit = term(say(f"unit-{every[-1]}"), t.language)
            yield t(
                "A sample is due every {}.", f"{every[:-1]} {unit}" if t.language == "zh" else every
            )
        if own.missed:
            days = [
                *dict.fromkeys(format_day(site_day(due, own.period.zone)) for due in own.missed)
            ]
            yield t("Missed: {}.", ", ".join(days[:MOST_DATES]) + " …" * (len(days) > MOST_DATES))

    def _sample(self, at: int) -> Row:
        own, t, cell = self._own, self._t, self._shown[at]
        name, reported = own.names.series[cell["series"]], own.names.reported[cell["reported"]]
        limits = {kind: float(limits[at]) for kind, limits in self._limits.items()}
        value = as_value(float(cell["value"]), int(cell["bound"]))
        row: Row = {
            t("Time"): When(float(cell["time"]), bool(cell["whole_day"])),
            t("Sample id"): own.names.samples[cell["sample"]] or None,
            t("Reported as"): f"{reported.result} {reported.unit}".strip() or None,
            t("Fraction"): name if name != own.limit.signal else None,
            t("Result"): figure(self._display, value, limits.get("maximum", limits.get("minimum"))),
            t("Counted as"): figure(self._display, float(own.counted[at])),
        }
        for name in own.limit.inputs:
            shown, read = self._site.display(name), own.cells[name][["value", "bound"]][at].tolist()
            row[t.label(name) + f" ({shown.unit})" * bool(shown.unit)] = figure(
                shown, as_value(*read)
            )
        for kind, threshold in own.limit.thresholds.items():
            row[t(LIMITS[kind])] = figure(self._display, limits[kind]) if threshold.text else None
        earlier = (as_value(*was) for was in own.replaced_by(cell)[["value", "bound"]].tolist())
        was = ", ".join(map(self._display.text, earlier))
        row[t("Amended from")] = Figure(was, was) if was else None
        row[t("Quality flags")] = ", ".join(map(t, checks_of(int(cell["flags"])))) or None
        verdict = int(own.verdicts[at])
        is_judged = own.results.checks or verdict == Verdict.UNJUDGED
        other = Mark(t("not counted"), "unsure") if verdict == Verdict.NO_RESULT else None
        return row | {t("Verdict"): other or (verdict_mark(verdict, t) if is_judged else None)}

    def _days(self) -> Iterator[Row]:
        own, t = self._own, self._t
        days = own.period.day_of(own.times)
        for day in np.unique(days[~np.isnan(own.counted)]).tolist():
            values = own.counted[(days == day) & ~np.isnan(own.counted)]
            yield {
                t("Date"): When(float(own.period.edges[day]), True),
                t("Samples"): len(values),
                t("Mean"): figure(self._display, float(values.mean())),
                t("Lowest"): figure(self._display, float(values.min())),
                t("Highest"): figure(self._display, float(values.max())),
                t("Exceedances"): int((own.verdicts[days == day] == Verdict.EXCEEDED).sum()),
            }

    def _chart(self) -> Chart:
        own, t, (scale, offset) = self._own, self._t, self._display.to_standard
        levels = dict(self._limits)
        if own.limit.monthly_mean:
            levels["monthly_mean"] = np.array([own.tally.limit])
        lines = [Level(t(LIMITS[kind]), (v - offset) / scale, kind) for kind, v in levels.items()]
        if own.limit.monthly_mean and own.count:
            lines.append(Level(t("Mean"), np.array([(own.tally.mean - offset) / scale]), "mean"))
        return Chart(
            f"{own.station} · {self._label}",
            self._display.unit,
            own.period.edges,
            own.times + self._shown["whole_day"] * 12 * HOUR_S,
            (self._shown["value"] - offset) / scale,
            lines,
            hollow=(self._shown["bound"] > 0) | np.isnan(own.counted),
            apart=np.isnan(own.counted),
            bad=own.verdicts == Verdict.EXCEEDED,
            from_zero=own.limit.has_load,
        )
