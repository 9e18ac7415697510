"""`silent`: a station, or one of its quantities, has been quiet for too long."""

from collections.abc import Iterable
from functools import partial
from math import isnan

import numpy as np
from msgspec.structs import replace

from minewater.core.times import NEVER, format_duration, latest_of
from minewater.core.words import say
from minewater.processors.alarms import cadence
from minewater.processors.alarms.annunciator import Annunciator, Timer
from minewater.processors.state import StationState
from minewater.processors.tracks import APART, CADENCE, TOGETHER, Records

RULE = "silent"
WHOLE = ""  # the station, among its quantities
MOST_NAMED = 12


class Silence:
    def __init__(self, cadences: cadence.Cadences, out: Annunciator) -> None:
        self._cadences, self._book, self._out = cadences, cadences.book, out

    def heard(self, station: str, state: StationState, alive: bool, apart: Iterable[str]) -> None:
        """A reading has come to a silent station. It was new, or new for some of its quantities."""
        now, silent = self._out.now, state.silent
        back = {*apart, *((WHOLE, *names_that_come(state, TOGETHER)) if alive else ())}
        overdue = [name for _, since, name in self._dues(station, state) if since < now and alive]
        state.silent = tuple(name for name in (*silent, *overdue) if name not in back)
        if back and not state.silent:
            self._out.clear(station, RULE, now, say("resumed"))
        elif state.silent != silent:
            state.standing[RULE] = replace(state.standing[RULE], message=_describe(state, now))

    def timers(self, station: str, state: StationState) -> list[Timer]:
        due = min(self._dues(station, state), default=(NEVER,))[0]
        return [(due, partial(self._overdue, station, state))] if due < NEVER else []

    def _dues(self, station: str, state: StationState) -> list[tuple[float, float, str]]:
        """For all that is not yet silent: when to say that it is, since when, and its name."""
        if (settings := self._book.site.stations.get(station)) is None:
            return []
        names, table = state.tracks.names, cadences(state)
        if unsent := tuple(name for name in settings.sensors if name not in names):
            padded = bytearray(table.tobytes() + CADENCE.tobytes() * len(unsent))
            names, table = names + unsent, np.frombuffer(padded, CADENCE.dtype)
        plan = self._cadences.plan(self._book.first_alike[station], names)
        dues = cadence.dues(table, np.frombuffer(plan, cadence.PLAN))
        named = zip(dues, (WHOLE, *names), strict=True)
        return [(*due, name) for due, name in named if name not in state.silent]

    def _overdue(self, station: str, state: StationState) -> None:
        """A station has one `silent`. It is news again if more goes quiet after a reading."""
        now, heard_at = self._out.now, latest_of(state.heard_at)
        overdue = {name: since for due, since, name in self._dues(station, state) if due < now}
        state.silent += tuple(overdue)
        time = max(min(overdue.values()), heard_at)
        message = _describe(state, max(time, *overdue.values()))
        if RULE not in state.standing:
            self._out.raise_once(station, self._book.by_id[RULE], time, message)
        elif heard_at > (state.silence_told_at or NEVER):
            self._out.renew(station, RULE, time, message=message)
        state.silence_told_at = now


def cadences(state: StationState) -> Records:
    """The station's own, and then each quantity's. Only for a state that may be changed."""
    return state.tracks.table("cadence", CADENCE, 1 + len(state.tracks.names))


def names_that_come(state: StationState, *ways: int) -> list[str]:
    pairs = zip(state.tracks.names, cadences(state)["comes"][1:].tolist(), strict=True)
    return [name for name, comes in pairs if comes in ways]


def restart(state: StationState, now: float) -> None:
    table = cadences(state)
    if state.watched_since is None:
        state.watched_since = table["watched_since"][0] = now
    else:
        heard = (table["comes"] == APART) | (np.arange(len(table)) == 0)
        table["restarted_at"][heard & np.isnan(table["restarted_at"])] = now


def forget(state: StationState, names: Iterable[str]) -> None:
    """Those quantities have been taken out of service, and nothing is silent any more."""
    for slot in (state.tracks.names.index(n) for n in names if n in state.tracks.names):
        cadences(state)[1 + slot] = CADENCE[0]
    state.silent = ()


def _describe(state: StationState, time: float) -> str:
    if (heard_at := state.heard_at) is None:
        return say("never-heard")
    lasts = {
        name: heard_at if own["comes"] == TOGETHER else float(own["heard_at"])
        for name, own in zip(state.tracks.names, cadences(state)[1:], strict=True)
    }
    if WHOLE in state.silent or all(lasts.get(name) == heard_at for name in state.silent):
        return say("no-reading", span=format_duration(time - heard_at))
    return "; ".join(
        say("never-arrived", name=name)
        if name not in lasts or isnan(lasts[name])
        else say("no-value", name=name, span=format_duration(time - lasts[name]))
        for name in state.silent[:MOST_NAMED]
    )
