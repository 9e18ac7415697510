"""The report's parts on flows, storages, analyses and observations."""

from collections import Counter
from collections.abc import Iterator
from math import isnan, nan

import numpy as np

from minewater.core.words import rule_name
from minewater.daemon.report.analyses import Analysis
from minewater.daemon.report.chart import Chart, Level
from minewater.daemon.report.document import (
    Block,
    Heading,
    Mark,
    Note,
    Row,
    Share,
    Table,
    When,
    Words,
    figure,
    plain,
    rounded,
)
from minewater.daemon.report.flows import storage_hours
from minewater.daemon.report.month import Month
from minewater.daemon.report.record import FLOW
from minewater.processors.permit.results import is_above
from minewater.site.permit import StorageStandard


def flow_blocks(month: Month, t: Words) -> Iterator[Block]:
    if not (stations := [name for name in month.site.stations if name in month.flows]):
        return
    shown, edges = month.site.display(FLOW), month.period.edges
    gauges = {name: month.gauge_of(name) for name in stations}
    rain = {name: month.rain[gauge] for name, gauge in gauges.items() if gauge}
    yield Heading(t("Flow"))
    yield Note(
        t(
            "Normal is the median of the daily means, and greatest is the highest of them. "
            "Gaps are filled with straight lines for the mean and the volume."
        ),
        t("Flow"),
    )
    rows: list[Row] = [
        {
            t("Station"): name,
            t("Unit"): shown.unit,
            t("Mean"): rounded(shown, (own := month.flows[name]).mean_m3s),
            t("Normal"): rounded(shown, own.normal_m3s),
            t("Greatest"): rounded(shown, own.greatest_m3s),
            t("Greatest on"): When(float(edges[np.nanargmax(own.daily_m3s)]), True),
            t("Highest reading"): figure(shown, own.peak_m3s),
            t("Volume (m³)"): own.volume_m3,
            t("With data"): Share(own.share),
            t("Rain (mm)"): float(np.nansum(rain[name])) if name in rain else None,
            t("Days of rain data"): int(np.isfinite(rain[name]).sum()) if name in rain else None,
        }
        for name in stations
    ]
    yield Table(rows, t("Flow"))

    dates: list[Row] = [{t("Date"): When(start, True)} for start in edges[:-1].tolist()]
    together = [dict(row) for row in dates]
    for gauge in filter(None, dict.fromkeys(gauges.values())):
        for row, fallen_mm in zip(together, month.rain[gauge].tolist(), strict=True):
            row[f"{t('Rain (mm)')}, {gauge}"] = fallen_mm
    for name in stations:
        own, scale = month.flows[name], shown.to_standard.scale
        chart = Chart(name, shown.unit, edges, (edges[:-1] + edges[1:]) / 2, own.daily_m3s / scale)
        chart.levels = [Level(t("Normal"), np.array([own.normal_m3s / scale]), "mean")]
        if name in rain:
            chart.rain = rain[name]
            chart.rain_label = t("Rain, up to {} mm", plain(float(np.nanmax(rain[name]))))
        yield from (Heading(name, 3), chart)
        rows = [dict(row) for row in dates]
        for day, row in enumerate(rows):
            row[t("Mean")] = mean = rounded(shown, float(own.daily_m3s[day]))
            row[t("With data")] = Share(float(own.daily_share[day]))
            row[t("Rain (mm)")] = float(rain[name][day]) if name in rain else None
            together[day][f"{name} "] = mean  # a station may be called what a column is
        about = {t("Station"): name, t("Unit"): shown.unit}
        yield Table(rows, t("Daily flow"), about, printed=False)
    yield from (Heading(f"{t('Daily flow')} ({shown.unit})", 3), Table(together, repeats=1))


def storage_blocks(month: Month, t: Words) -> Iterator[Block]:
    shown, flows, checks = month.site.display(FLOW), list[Row](), list[Row]()
    for name, station in month.site.stations.items():
        if not station.storage:
            continue
        standards = [own for own in month.site.report.storages if name in (own.stations or [name])]
        standard = standards[-1] if standards else StorageStandard()
        own = storage_hours(station.storage, standard, month.inflows.get(name))
        flows.append(
            {
                t("Station"): name,
                t("Unit"): shown.unit,
                t("Normal inflow"): rounded(shown, own.normal_m3s),
                t("Greatest inflow"): rounded(shown, own.greatest_m3s),
                t("With data"): Share(month.inflows[name].share if name in month.inflows else 0),
                t("Duty pumps"): rounded(shown, own.duty_m3s),
                t("All pumps"): rounded(shown, own.all_m3s),
                t("Capacity (m³)"): own.capacity_m3,
            }
        )
        for words, hours, limit, sign in (
            ("Duty pumps lift a day's normal inflow in", own.duty_hours, standard.duty_hours, 1),
            (
                "All pumps lift a day's greatest in",
                own.all_pumps_hours,
                standard.all_pumps_hours,
                1,
            ),
            ("It holds normal inflow for", own.holding_hours, standard.holding_hours, -1),
        ):
            verdict = Mark(t("cannot be judged"), "unsure") if limit and isnan(hours) else None
            if limit and not verdict:
                fails = is_above(sign * hours, sign * limit)
                verdict = Mark(t("not met"), "bad") if fails else Mark(t("met"), "good")
            checks.append(
                {
                    t("Station"): name,
                    t("Measure"): t(words),
                    t("Hours"): hours,
                    t("At most"): limit if sign > 0 else None,
                    t("At least"): limit if sign < 0 else None,
                    t("Verdict"): verdict,
                }
            )
    if flows:
        yield Heading(t("Storages"))
        yield from (Table(flows, t("Storages")), Table(checks, t("Storage hours")))


def analysis_blocks(month: Month, t: Words) -> Iterator[Block]:
    if month.analyses:
        yield Heading(t("Water analyses"))
    for name in (name for name in month.site.stations if name in month.analyses):
        listed, count, units = month.analyses[name]
        yield Heading(name, 3)
        if count > len(listed):
            words = "{} has {} analyses. Those with an id and each day's last are listed."
            yield Note(t(words, name, count), t("Analyses"))
        displays = {n: month.site.display(n) for own in listed for n in own.values}
        headers = {
            n: f"{t.label(n)} ({unit})" if (unit := own.unit or units.get(n)) else t.label(n)
            for n, own in displays.items()
        }
        shared = Counter(headers.values())
        headers = {n: f"{own} {n}" if shared[own] > 1 else own for n, own in headers.items()}
        rows = [
            _about(own, t)
            | {headers[n]: figure(displays[n], own.values.get(n, nan)) for n in displays}
            for own in listed
        ]
        yield Table(rows, t("Analyses"), {t("Station"): name}, repeats=2)


def _about(own: Analysis, t: Words) -> Row:
    source, odds = own.source or (None, None)
    if own.signals and not source:
        source = t("unknown water" if own.is_unknown else "undecided")
    return {
        t("Time"): When(own.time, own.whole_day),
        t("Sample id"): own.sample_id or None,
        t("Source"): source,
        t("Probability"): Share(min(odds, 0.99)) if odds else None,  # no model is certain
    }


def observation_blocks(month: Month, t: Words) -> Iterator[Block]:
    rows: list[Row] = [
        {
            t("Time"): When(alarm.time),
            t("Station"): alarm.station,
            t("Rule"): rule_name(alarm.rule, t.language),
            t("Level"): t(alarm.level),
            t("By"): alarm.by,
            t("Observation"): alarm.note,
        }
        for alarm in month.alarms.raises
        if alarm.is_observation
    ]
    yield Heading(t("Observations"))
    yield Table(rows, t("Observations")) if rows else t("None.")
