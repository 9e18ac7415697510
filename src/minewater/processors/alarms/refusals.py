"""`rejected`: input is being refused. Each quantity is counted by itself, so that a good EC says
nothing of a bad float switch."""

from collections.abc import Collection, Iterator
from functools import partial

from msgspec.structs import replace

from minewater.core.events import SITE_STATION
from minewater.core.readings import Reading, Rejected
from minewater.core.times import DAY_S, HOUR_S, LONG_AGO, MINUTE_S, NEVER, latest_of
from minewater.core.words import say
from minewater.processors.alarms.annunciator import Annunciator, Timer
from minewater.processors.alarms.rulebook import Rulebook
from minewater.processors.state import Refusal, StationState

RULE = "rejected"
ANY = ""  # readings as a whole, among their quantities
IN_A_ROW = 10
MOST_COUNTED = 64  # quantities that no rule watches
# One refused value is enough if a rule watches it, and the next does not put it right. That one
# has one and a half of the station's intervals to come, within these bounds.
PATIENCE_S = MINUTE_S, 1.5 * HOUR_S
UNRULED_FORGOTTEN_S = DAY_S
SITE_FORGOTTEN_S = HOUR_S  # for input of no known station, which no good reading can answer


class Refusals:
    def __init__(self, book: Rulebook, out: Annunciator) -> None:
        self._book = book
        self._out = out

    def count(self, station: str, state: StationState, rejection: Rejected) -> None:
        refusals, ruled, now = state.refusals, self._ruled(station), rejection.received
        interval_s = float(
            max(state.cadence[gaps].max() for gaps in ("reading_gaps_s", "delivery_gaps_s"))
        )
        due = now + min(max(1.5 * interval_s, PATIENCE_S[0]), PATIENCE_S[1])
        # A model can do without one value, but a whole reading may have been its only sample.
        urgent = ruled if rejection.cause == "value" else self._book.needs.get(station, ruled)
        time = min(latest_of(rejection.time), now) if rejection.cause == "value" else LONG_AGO
        for name in dict.fromkeys((ANY, *rejection.quantities)):
            if name in refusals or name in urgent or name == ANY or len(refusals) < MOST_COUNTED:
                old = refusals.get(name) or Refusal(0, now, "")
                soonest, newest = (
                    min(old.due, due if name in urgent else NEVER),
                    max(old.time, time),
                )
                refusals[name] = Refusal(
                    old.count + 1, now, rejection.reason, soonest, old.told_at, newest
                )
        many = [name for name, r in refusals.items() if r.count >= IN_A_ROW and r.told_at is None]
        if many:
            self._tell(station, state, many, now, say("keeps-rejected", why=rejection.reason))

    def answer(self, state: StationState, reading: Reading, late: Collection[str]) -> None:
        """A reading was kept, which ends the run of each quantity that it has a newer value of."""
        station, refusals, now = reading.station, state.refusals, reading.received
        if now <= _told_at(state):
            return  # one request must not raise and clear by turns
        for name, refusal in list(refusals.items()):
            old = name not in self._ruled(station) and now > refusal.at + UNRULED_FORGOTTEN_S
            newer = name in reading.values and name not in late and reading.time >= refusal.time
            if newer or (not reading.trimmed and (name == ANY or old)):
                del refusals[name]
        if _told_at(state) == -NEVER:
            self._out.clear(station, RULE, now, say("kept-whole"))

    def timers(self, station: str, state: StationState) -> Iterator[Timer]:
        if station == SITE_STATION:
            due = max(refusal.at for refusal in state.refusals.values()) + SITE_FORGOTTEN_S
            yield due, partial(self._forget, state, due)
        for name, refusal in state.refusals.items():
            if refusal.told_at is None and name in self._book.needs.get(station, ()):
                yield refusal.due, partial(self._overdue, station, state, name)

    def _ruled(self, station: str) -> frozenset[str]:
        return self._book.ruled.get(station, frozenset())

    def _overdue(self, station: str, state: StationState, name: str) -> None:
        if refusal := state.refusals.get(name):
            message = say("value-rejected", name=name, why=refusal.reason)
            self._tell(station, state, [name], refusal.due, message)

    def _tell(
        self, station: str, state: StationState, names: list[str], time: float, message: str
    ) -> None:
        news = time > _told_at(state) and not self._ruled(station).isdisjoint(names)
        for name in names:
            state.refusals[name] = replace(state.refusals[name], told_at=time)
        if RULE not in state.standing:
            self._out.raise_once(station, self._book.by_id.get(RULE), time, message)
        elif news:
            self._out.renew(station, RULE, time, message=message)

    def _forget(self, state: StationState, time: float) -> None:
        state.refusals.clear()
        self._out.clear(SITE_STATION, RULE, time, say("no-such-input"))


def _told_at(state: StationState) -> float:
    times = (refusal.told_at for refusal in state.refusals.values())
    return max((time for time in times if time is not None), default=-NEVER)
