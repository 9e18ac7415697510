"""The whole site's sensors that are dead, stuck, pegged or otherwise not to be believed."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from minewater.core.quantities import Value, is_pegged
from minewater.core.words import worded
from minewater.daemon.overview import Overview
from minewater.processors.alarms.silence import WHOLE
from minewater.processors.signals import quality
from minewater.processors.state import StationState
from minewater.site.stations import Station

# A sensor is listed once, under the first that holds.
Kind = Literal["refused", "unheard", "dead", "pegged", "stuck", "out of range", "at fault"]
FEWEST_REFUSALS = 2  # one bad value is not yet a bad sensor


class Trouble(NamedTuple):
    quantity: str  # empty for the station as a whole
    kind: Kind
    since: float | None = None
    detail: str = ""


def troubled_sensors(overview: Overview, language: str) -> dict[str, object]:
    """Whether or not any rule needs them. Values are in the site's units."""
    listed, count = [], 0
    for name, state in overview.states():
        settings, measured = overview.site.stations[name], state.measured
        found: dict[str, Trouble] = {}
        for trouble in _troubles(state, settings):
            found.setdefault(trouble.quantity, trouble)
        count += len({*measured, *settings.sensors})
        for quantity, trouble in found.items():
            shown, (time, value) = (
                overview.site.display(quantity),
                measured.get(quantity, (None, 0)),
            )
            latest = {"time": time, "value": None if time is None else shown.value(value)}
            unit = shown.unit or state.units.get(quantity, "")
            said = trouble._replace(detail=worded(trouble.detail, language))._asdict()
            listed.append({"station": name, "unit": unit} | said | latest)
    return {"troubled": listed, "count": count, "finds_dead": "silent" in overview.rulebook.by_id}


def _troubles(state: StationState, settings: Station) -> Iterator[Trouble]:
    measured = state.measured
    for name, refusal in state.refusals.items():
        if refusal.count >= FEWEST_REFUSALS:
            yield Trouble(name, "refused", None, refusal.reason)
    if not (state.tracks.names or state.answers):
        yield Trouble(WHOLE, "unheard")
    for name in (WHOLE,) if WHOLE in state.silent else state.silent:
        last = state.heard_at if name == WHOLE else measured.get(name, (None,))[0]
        yield Trouble(name, "dead", last)
    if flags := quality.latest_flags(state.tracks):
        rested_s = quality.failures(state.tracks)[1]
    for name, (time, value) in measured.items():
        checks = flags.get(name, {})
        if _is_at_its_top(value, settings, name):
            yield Trouble(name, "pegged")
        elif "stuck" in checks:
            yield Trouble(name, "stuck", time - rested_s[name])
        elif "range" in checks:
            yield Trouble(name, "out of range")
    for name, fault in state.faults.items():
        if fault.reason:
            yield Trouble(name, "at fault", fault.since, fault.reason)


def _is_at_its_top(value: Value, settings: Station, name: str) -> bool:
    stated = settings.sensors[name].range if name in settings.sensors else None
    return is_pegged(value) or bool(stated and value == stated[1])
