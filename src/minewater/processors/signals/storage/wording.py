"""What the storages' alarms say."""

from math import ceil

from minewater.core.events import Level
from minewater.core.series.display import Display, display
from minewater.core.times import DAY_S, HOUR_S, NEVER, local_time
from minewater.processors.findings import Remark
from minewater.processors.signals.storage.pond import Outlook
from minewater.processors.signals.storage.threat import NONE, OVERWHELMED, SPILLING
from minewater.processors.tracks import Records
from minewater.site.file import Site


def flow_display(site: Site, station: str) -> Display:
    """The site's unit of flow, or else that of this storage's pumps."""
    storage = site.stations[station].storage
    unit = site.about.units.get("flow_m3s") or (storage.flow_unit if storage else "")
    return display("flow_m3s", unit)


def rounded(number: float, digits: int = 3) -> str:
    return f"{float(f'{number:.{digits}g}'):,.10g}"


def time_left(seconds: float) -> str:
    if seconds >= 3 * DAY_S:
        return f"{seconds / DAY_S:.0f} days"
    if seconds >= 10 * HOUR_S:
        return f"{seconds / HOUR_S:.0f} h"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def overflow(facts: Records, site: Site, station: str) -> Remark:
    """`facts` is one record of `stage.FACTS`."""
    flow, level = flow_display(site, station), site.display("level_m")

    def rate(flow_m3s: float, digits: int = 3) -> str:
        return rounded(flow.number(flow_m3s), digits)

    threat, at = facts["threat"], f"Level {level.number(facts['level_m']):.2f} {level.unit}"
    least = "at least " * bool(facts["is_least"])
    inflow = f"Inflow {least}{rate(facts['inflow_m3s'])} {flow.unit}"
    pumps = f"Pumps can take {rate(facts['capacity_m3s'])}."
    pumps = pumps if facts["capacity_m3s"] else "It has no pumps."
    if threat == NONE:
        text = f"{at}, and no longer heading for a spill."
    elif threat == SPILLING:
        text = f"{at}: it is at its spill level. {pumps}"
    elif threat == OVERWHELMED and facts["all_pumps_s"] < 3 * DAY_S:
        full = f"Full in {time_left(facts['all_pumps_s'])}"
        if facts["growth"] * HOUR_S > 0.01 * facts["inflow_m3s"]:
            inflow += f", rising {rate(facts['growth'] * HOUR_S, 2)} each hour"
            if facts["steady_s"] < 3 * DAY_S:
                full += f", or {time_left(facts['steady_s'])} if it stops rising"
            else:
                full += ", unless it stops rising"
        text = f"{inflow}. {pumps} {full}."
    elif facts["now_s"] < 30 * DAY_S:
        taken = "" if least else f", pumping {rate(facts['pumped_m3s'])}"
        how = "rising" if threat == OVERWHELMED else "above its usual top and rising"
        text = f"{at}, {how}. {inflow}{taken}. {pumps} Full in {time_left(facts['now_s'])}."
    else:
        text = f"{at}, and not yet seen to fall. {pumps}"
    if facts["is_blind"]:
        text += " The level is in doubt."
    worst: Level | None = "critical" if threat >= OVERWHELMED else None
    return Remark(text, worst, bool(facts["is_news"]))


def draw_down(
    found: Outlook, now: float, outflow_m3s: float, note: str, site: Site, station: str
) -> Remark:
    flow = flow_display(site, station)

    def when(time: float) -> str:
        return local_time(time, site.zone).strftime("%Y-%m-%d %H:%M")

    text = f"{_chance(found.chance).capitalize()} chance of a spill within 7 days"
    text += f", with {rounded(flow.number(outflow_m3s))} {flow.unit} leaving."
    if found.release_by < NEVER:
        # Rounded up, since a little too little would not do.
        size = 10 ** max(len(f"{found.release_m3:.0f}") - 2, 0)
        amount = f"Draw down {ceil(found.release_m3 / size) * size:,} m³"
        if not found.is_enough:
            amount = f"Draw down all {rounded(found.release_m3)} m³, and let more out as it comes"
        if found.start_by >= now:
            text += f" {amount}: run all pumps from {when(found.start_by)} at the latest."
        else:
            text += f" {amount}. It may spill from {when(found.release_by)}."
            text += f" All pumps together leave a chance of {_chance(found.chance_all_pumps)}."
    return Remark(text + f" ({note})" * bool(note))


def _chance(share: float) -> str:
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"
