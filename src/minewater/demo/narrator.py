"""Says what is happening at the simulated mine. What it says of alarms, it reads off the page."""

from collections.abc import Iterator

from minewater.core.times import DAY_S, format_time
from minewater.daemon.overview import Overview, likeliest
from minewater.demo import outfall, storages
from minewater.demo.story import limestone_share


class Narrator:
    def __init__(self) -> None:
        self._true: dict[str, float] = {}  # each part of the story that now holds, and since when

    def news(self, overview: Overview, now: float) -> list[str]:
        lines = dict(self._lines(overview, now))
        fresh = [line for part, line in lines.items() if part not in self._true]
        self._true = {part: self._true.get(part, now) for part in lines}
        return [f"{format_time(now, overview.zone)[:10]}  {line}" for line in fresh]

    def _lines(self, overview: Overview, now: float) -> Iterator[tuple[str, str]]:
        sump, drain, share = (
            overview.state("sump-3"),
            overview.state("toe-drain"),
            limestone_share(now),
        )
        if not share and not overview.standing():
            yield "quiet", "The mine is quiet. Both sumps hold their usual sandstone water."
        if share:
            yield "seepage", "Limestone water begins to creep into sump-3. Nothing shows yet."
        if "intrusion" in sump.standing:
            label, intruder = (likeliest(sump, kind) for kind in ("probability", "intruder"))
            looks = f"looks like {intruder}" if intruder else "cannot be named yet"
            line = f"Intrusion alarm at sump-3, with {share:.0%} limestone water. The label is "
            yield "intrusion", f"{line}still {label}, and the incoming water {looks}."
        if "surge" in sump.standing:
            yield "surge", f"The flow at sump-3 has grown beyond its usual range, at {share:.0%}."
        if "limestone-water" in sump.standing:
            days = (now - self._true.get("intrusion", now)) / DAY_S
            line = f"Only now, at {share:.0%}, does the label change to limestone: {days:.0f} days"
            yield "label", f"{line} after the intrusion alarm. This alarm is critical, and sounds."
        if "high-inflow" in sump.standing:
            yield "inflow", "The inflow at sump-3 passes its limit. A fixed limit alone warns now."
        if "freshet" in drain.standing:
            yield "freshet", "The spring melt reaches toe-drain. Open it to see the hydrograph."
        yield from outfall.news(overview.state(outfall.STATION))
        yield from storages.news(overview.state(storages.SUMP), overview.state(storages.POND), now)
        if "draw-down" in overview.state(storages.POND).standing or "end" in self._true:
            yield "end", "That ends the story; the mine runs on."
