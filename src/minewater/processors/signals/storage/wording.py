"""What the storages' alarms say."""

from math import ceil

from minewater.core.events import Level
from minewater.core.series.display import Display, display
from minewater.core.times import DAY_S, HOUR_S, NEVER, local_time
from minewater.core.words import say
from minewater.processors.findings import Remark
from minewater.processors.signals.storage.pond import Outlook
from minewater.processors.signals.storage.threat import NONE, OVERWHELMED, RISING, SPILLING
from minewater.processors.tracks import Records
from minewater.site.file import Site

WORTH_SAYING_S = 3 * DAY_S  # of a time that rests on all pumps running


def flow_display(site: Site, station: str) -> Display:
    """The site's unit of flow, or else that of this storage's pumps."""
    storage = site.stations[station].storage
    unit = site.about.units.get("flow_m3s") or (storage.flow_unit if storage else "")
    return display("flow_m3s", unit)


def overflow(facts: Records, site: Site, station: str) -> Remark:
    """`facts` is one record of `reading.FACTS`."""
    flow, level, threat = flow_display(site, station), site.display("level_m"), facts["threat"]
    at = {"level": f"{level.number(facts['level_m']):.2f}", "unit": level.unit}
    inflow = {"flow": _rounded(flow.number(facts["inflow_m3s"])), "unit": flow.unit}
    capacity = flow.number(facts["capacity_m3s"])
    pumps = say("pumps-can-take", flow=_rounded(capacity)) if capacity else say("no-pumps")
    coming = say("inflow-at-least" if facts["is_least"] else "inflow", **inflow)
    if threat == NONE:
        said = [say("level-safe", **at)]
    elif threat == SPILLING:
        said = [say("level-spilling", **at)]
    elif threat == OVERWHELMED and facts["all_pumps_s"] < WORTH_SAYING_S:
        left, growth_m3s = _time_left(facts["all_pumps_s"]), facts["growth"] * HOUR_S
        full = say("full-in", left=left)
        if growth_m3s > 0.01 * facts["inflow_m3s"]:
            coming = say("inflow-rising", **inflow, growth=_rounded(flow.number(growth_m3s), 2))
            full = say("full-in-unless", left=left)
            if facts["steady_s"] < WORTH_SAYING_S:
                full = say("full-in-or", left=left, steady=_time_left(facts["steady_s"]))
        said = [coming, pumps, full]
    elif facts["now_s"] < 10 * WORTH_SAYING_S:
        if not facts["is_least"]:
            pumped = _rounded(flow.number(facts["pumped_m3s"]))
            coming = say("inflow-pumping", **inflow, pumped=pumped)
        rising = say("level-above-top" if threat == RISING else "level-rising", **at)
        said = [rising, coming, pumps, say("full-in", left=_time_left(facts["now_s"]))]
    else:
        said = [say("level-not-falling", **at)]
    if facts["is_guessed"] and threat in (RISING, OVERWHELMED):
        said.append(say("pumps-unseen"))
    said += [say("level-in-doubt")] if facts["is_blind"] else []
    worst: Level | None = "critical" if threat >= OVERWHELMED else None
    return Remark(" ".join(said), worst, bool(facts["is_news"]))


def draw_down(found: Outlook, now: float, outflow_m3s: float, site: Site, station: str) -> str:
    def when(time: float) -> str:
        return local_time(time, site.zone).strftime("%Y-%m-%d %H:00")

    flow = flow_display(site, station)
    leaving = {"flow": _rounded(flow.number(outflow_m3s)), "unit": flow.unit}
    said = [say("spill-chance", chance=_chance(found.chance), **leaving)]
    if found.release_by < NEVER:
        # Rounded up, since a little too little would not do.
        size = 10 ** max(len(f"{found.release_m3:.0f}") - 2, 0)
        volume, by = f"{ceil(found.release_m3 / size) * size:,}", when(found.release_by)
        said += [
            say("draw-down-volume", volume=volume, time=by)
            if found.is_enough
            else say("draw-down-all", time=by),
            say("start-all-pumps", time=when(found.start_by))
            if found.start_by >= now
            else say("pumps-too-late", chance=_chance(found.chance_all_pumps)),
        ]
    return " ".join(said)


def _rounded(number: float, digits: int = 3) -> str:
    return f"{float(f'{number:.{digits}g}'):,.10g}"


def _time_left(seconds: float) -> str:
    if seconds >= 3 * DAY_S:
        return say("left-days", days=round(seconds / DAY_S))
    if seconds >= 10 * HOUR_S:
        return say("left-hours", hours=round(seconds / HOUR_S))
    hours, minutes = divmod(round(seconds / 60), 60)
    return say("left-hours-minutes" if hours else "left-minutes", hours=hours, minutes=minutes)


def _chance(share: float) -> str:
    return ">99%" if share > 0.99 else "<1%" if share < 0.01 else f"{share:.0%}"
