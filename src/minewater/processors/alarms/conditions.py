"""One condition of a rule: takes a value with its doubts, and gives the condition's steps."""

import zlib
from collections.abc import Sequence
from math import inf
from typing import Literal

from msgspec.structs import replace

from minewater.core.events import Cause, Doubt
from minewater.core.quantities import Value, as_number, is_pegged, is_signal
from minewater.core.readings import BELIEVED_AHEAD_S, believed
from minewater.core.series.registry import fractions_of
from minewater.core.times import DAY_S, INSTANT_S, LONG_AGO, latest_of
from minewater.models.flow.estimate import LEAD_DAYS
from minewater.processors.alarms import figures, late, sightings, thresholds
from minewater.processors.alarms.evidence import SAME_DELIVERY_S, SOUND, WRONG_CLOCK, Evidence
from minewater.processors.alarms.spans import span_at, with_span
from minewater.processors.alarms.thresholds import Limit, Transition
from minewater.processors.state import Watch
from minewater.site.rules import Condition

LIVE_S = 90.0  # a value that is no older than this may have just been measured


class Test:
    """One condition of a rule, made ready to run."""

    def __init__(self, key: str, condition: Condition, needs_others: bool = False) -> None:
        self.key = key  # of its Watch
        self.condition = condition
        self.signal, self.station = condition.signal, condition.station
        for_s, clear_for_s = (
            d.seconds if d else 0.0 for d in (condition.raise_for, condition.clear_for)
        )
        self.own = self.limit = Limit(
            condition.sign, condition.limit, condition.clear, for_s, clear_for_s
        )
        if condition.count:
            self.limit = Limit(1, condition.count - 0.5, condition.clear_count, for_s, clear_for_s)
        span = condition.rate_over or condition.baseline
        self.span_s = span.seconds if span else None
        # A Watch is kept across a change to the site file only if its kind is the same.
        kinds = condition.rate_over, condition.baseline, condition.count
        self.shape = "".join(mark for mark, kind in zip("rbc", kinds, strict=True) if kind)
        self.kind = self.signal, self.shape, self.station
        settings = self.own, self.limit, self.span_s, condition.of_last
        self.version = zlib.crc32(repr(settings).encode())
        self._observe_late = late.observe_in_group if needs_others else late.observe_breach
        self._measured = not is_signal(self.signal)
        self.reads = _reads(self.signal, condition.sign, bool(span))
        either = self.signal != self.reads[0]
        self.speaks_for_it = self.reads if either else (self.signal,)

    def new_watch(self) -> Watch:
        return Watch(*self.kind, version=self.version)

    def observe(self, watch: Watch, value: Value, evidence: Evidence) -> Sequence[Transition]:
        time, newest = evidence.time, watch.newest
        doubt = evidence.doubts.get(self.signal)
        if doubt in WRONG_CLOCK:
            return self._misstamped(watch, value, evidence, doubt)
        sound = doubt in SOUND and not (self.shape and thresholds.is_unbounded(self.own, value))
        if watch.seen_ahead or time > evidence.received + BELIEVED_AHEAD_S:
            # A value that first came ahead of its time is no newer for coming again.
            known = sightings.has(watch.seen_ahead, time, as_number(value))
            again = sightings.may_have(watch.seen_ahead, time, as_number(value))
            live = -BELIEVED_AHEAD_S <= evidence.received - time <= LIVE_S
            mended = again and live and self._is_mended(watch, evidence.received)
            if sound:
                self._note_if_ahead(watch, value, evidence)
            if known and not live:
                return ()
            sound = sound and (mended or not again)
        if newest is not None and time < newest:
            return self._late(watch, value, evidence, doubt, sound)
        return self._in_order(watch, value, evidence, doubt, sound)

    def review(self, watch: Watch, value: Value, evidence: Evidence) -> Sequence[Transition]:
        """Judge the latest value under new settings. They are no evidence, so nothing clears."""
        if not watch.version and watch.newest:
            watch.seen_from = watch.newest + INSTANT_S
        doubt, watch.version = evidence.doubts.get(self.signal), self.version
        watch.newest = watch.newest or believed(evidence.time, evidence.received)
        if watch.breach_since is not None and watch.witness and doubt in SOUND:
            then, was, figure = watch.witness
            if then == evidence.time and not self.shape:
                was = value  # it may have been amended
            stale = figure if self.shape and figure is not None else was
            watch.withdrawn |= not thresholds.breaches(self.limit, stale)
        return self._in_order(watch, value, evidence, doubt, sound=False)

    def learn(self, watch: Watch, value: Value, evidence: Evidence) -> None:
        """Old history says nothing of what stands now, but it does show what is usual."""
        if self.condition.baseline and self.signal not in evidence.doubts:
            self._figure(watch, evidence.time, value, is_late=True, sound=True)

    def accept(self, watch: Watch) -> None:
        """An operator has called the latest value normal, so a baseline starts from it."""
        watch.accepted_until = thresholds.stand_down(watch)
        watch.past = watch.hits = ()
        if watch.usual is None and watch.witness:
            watch.usual = as_number(watch.witness[1])
        if self.condition.baseline and self.span_s and watch.usual is not None:
            watch.past = figures.steady_at(watch.accepted_until, watch.usual, self.span_s)
            watch.accepted_until = LONG_AGO  # the new baseline judges even an amendment

    def reset(self, watch: Watch) -> None:
        """An operator has ended a withdrawn breach. If its value comes back, that is news."""
        if watch.witness:
            watch.seen = sightings.without(watch.seen, watch.witness[0])
        thresholds.stand_down(watch)

    def cannot_judge(self, value: Value) -> bool:
        """Whether it is a bound that hides which side of the limit the truth is on."""
        if self.span_s:
            return is_pegged(value) or thresholds.is_unbounded(self.own, value)
        return not (thresholds.breaches(self.own, value) or thresholds.is_safe(self.own, value))

    def cause(
        self, watch: Watch, time: float, value: Value, figure: Value | None, doubt: Doubt | None
    ) -> Cause:
        if watch.stands_for:
            return replace(watch.stands_for, doubt=doubt)
        condition = self.condition
        side: Literal["above", "below"] = "above" if condition.sign > 0 else "below"
        cause = Cause(
            watch.read_as or self.signal, time, value, side, condition.limit, span_s=self.span_s
        )
        cause.doubt, cause.shown_in, cause.station = doubt, condition.shown_in, self.station or None
        if self.shape and figure is not None:
            cause.kind = "count" if condition.count else "rate" if condition.rate_over else "ratio"
            cause.figure, cause.among = as_number(figure), condition.of_last
        return cause

    def _in_order(
        self, watch: Watch, value: Value, evidence: Evidence, doubt: Doubt | None, sound: bool
    ) -> Sequence[Transition]:
        time, received, limit = evidence.time, evidence.received, self.limit
        if doubt == "failed":  # its time is good, so what was measured before it is late
            watch.newest = latest_of(believed(time, received), watch.newest)
            watch.calm_since = None  # `clear_for` must be seen through
        figure = self._figure(watch, believed(time, received), value, False, sound)
        if figure is None:
            return ()
        if thresholds.breaches(limit, figure):
            watch.witness, watch.doubt = (time, value, figure), doubt
        elif doubt == "undated" and watch.breach_since is not None:
            watch.withdrawn |= thresholds.is_safe(limit, figure)  # it may be all that ever comes
        if doubt == "usual-weather":
            foreseen_s = LEAD_DAYS[self.signal] * DAY_S
            limit = limit._replace(clear_for_s=max(limit.clear_for_s, foreseen_s))
        steps = thresholds.observe(limit, watch, time, figure, received, sound)
        if watch.breach_since is not None:
            self.remember(watch, time, value)
        return steps

    def _late(
        self, watch: Watch, value: Value, evidence: Evidence, doubt: Doubt | None, sound: bool
    ) -> Sequence[Transition]:
        time = evidence.time
        figure = self._figure(watch, time, value, True, sound)
        if figure is None or not thresholds.breaches(self.limit, figure):
            if sound and figure is not None and thresholds.is_safe(self.limit, figure):
                late.observe_safe(self.limit, watch, time)
            return ()
        alarmed = span_at(watch.episodes, time)
        remembered = self._measured and watch.version and time >= watch.seen_from
        new = (
            remembered
            and alarmed
            and sightings.is_unlike(watch.seen, time, as_number(value), alarmed)
        )
        self.remember(watch, time, value)
        if watch.raised_at is None:
            watch.witness = time, value, figure
            watch.doubt = "slow-clock" if new else doubt or ("late" if self._measured else None)
        if not new:
            return self._observe_late(self.limit, watch, time, figure, evidence.received)
        # That time has had its alarm, but not for this value.
        return thresholds.raise_at_once(
            self.limit, watch, latest_of(watch.newest) + INSTANT_S, figure
        )

    def _misstamped(
        self, watch: Watch, value: Value, evidence: Evidence, doubt: Doubt | None
    ) -> Sequence[Transition]:
        """A value with a wrong stamp counts as of its arrival, and moves no time."""
        time, received = evidence.time, evidence.received
        if doubt == "fast-clock":
            watch.on_time_since = None
            if sightings.may_have(watch.seen_ahead, time, as_number(value)):
                return ()
            self._note_if_ahead(watch, value, evidence)
        latest = watch.late_past[-1][0] if watch.late_past else -inf
        if self.condition.rate_over and not 0 <= time - latest <= late.STREAK_GAP_S:
            shift_s = time - max(received, latest_of(watch.newest) + INSTANT_S)
            watch.late_past = tuple((then + shift_s, was) for then, was in watch.past)
        figure = self._figure(watch, time, value, True, sound=not self.condition.baseline)
        if figure is None or not thresholds.breaches(self.limit, figure):
            return ()
        watch.witness, watch.doubt = (time, value, figure), doubt
        steps = thresholds.raise_at_once(self.limit, watch, received, figure)
        if doubt == "slow-clock":
            watch.episodes = with_span(watch.episodes, (time, time + INSTANT_S))
            self.remember(watch, time, value)
        return steps

    def remember(self, watch: Watch, time: float, value: Value) -> None:
        if self._measured:  # a model's answer for a past time may change with no new reading
            watch.seen = sightings.add(watch.seen, time, as_number(value))

    def _note_if_ahead(self, watch: Watch, value: Value, evidence: Evidence) -> None:
        recent = tuple(entry for entry in watch.seen_ahead if entry[1] > evidence.received - DAY_S)
        if evidence.time > evidence.received + BELIEVED_AHEAD_S:
            recent = sightings.add(recent, evidence.time, as_number(value))
            watch.on_time_since = None
        watch.seen_ahead = recent

    def _is_mended(self, watch: Watch, received: float) -> bool:
        """Once a fast clock is put right, it gives its old stamps again, but each on time."""
        watch.on_time_since = watch.on_time_since or received
        return received - watch.on_time_since >= SAME_DELIVERY_S

    def _figure(
        self, watch: Watch, time: float, value: Value, is_late: bool, sound: bool
    ) -> Value | None:
        """None until there is enough to compare with. A backlog is compared with itself."""
        if not self.shape:
            return value
        figure: Value | None = value
        number, teaches = as_number(value), sound and not is_pegged(value)
        if self.span_s and self.condition.baseline:
            figure = figures.ratio(self.own, watch.past, number, self.span_s)
            # It stands still in a breach, or the inrush would become it and clear its own alarm.
            breach = figure is not None and thresholds.breaches(self.own, figure)
            if teaches and not breach and watch.raised_at is None:
                watch.past = figures.with_sample(watch.past, time, number, self.span_s)
            watch.usual = number if teaches and not is_late else watch.usual
        elif self.span_s:
            past = watch.late_past if is_late else watch.past
            figure, past = figures.change(past, time, number, self.span_s)
            if teaches:
                watch.past, watch.late_past = (
                    (watch.past, past) if is_late else (past, watch.late_past)
                )
        if figure is None or not (among := self.condition.of_last):
            return figure
        if not (
            thresholds.breaches(self.own, figure)
            or (sound and thresholds.is_safe(self.own, figure))
        ):
            return None  # it may lie on either side
        if not is_late:
            watch.hits = figures.with_hit(self.own, watch.hits, time, figure, among)
            return sum(hit for _, hit in watch.hits)
        same_backlog = watch.late_hits and time >= watch.late_hits[-1][0]
        hits = watch.late_hits if same_backlog else ()
        watch.late_hits = figures.with_hit(self.own, hits, time, figure, among)
        return sum(hit for _, hit in watch.late_hits)


def _reads(signal: str, sign: int, over_time: bool) -> tuple[str, ...]:
    """The series that can show a breach of a limit on this one, the one that says most first."""
    order = fractions_of(signal)[::sign]
    if len(order) == 1 or signal == order[1]:
        return order
    if over_time:  # two fractions make no trend
        return (signal,)
    return order if signal == order[0] else (signal, order[1])
