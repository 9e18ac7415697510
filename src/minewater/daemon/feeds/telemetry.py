"""Messages as plant systems send them, with their own names, times and qualities, as readings."""

import logging
from collections.abc import Iterable, Iterator
from datetime import UTC
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from minewater.core.errors import quote
from minewater.core.gate import MAX_VALUES, Gate
from minewater.core.inputs import Input
from minewater.core.readings import Cause, Rejected
from minewater.core.series.registry import QUANTITIES
from minewater.core.series.spellings import Meaning
from minewater.core.times import format_time
from minewater.core.words import say
from minewater.daemon.feeds.names import Names
from minewater.daemon.feeds.points import Context, Message, Point, Splitter
from minewater.daemon.feeds.stamps import Rank
from minewater.site.feeds import Telemetry
from minewater.site.file import Site

log = logging.getLogger(__name__)

MOST_REASONS = 8
_NO_STATION = say("no-station-named", field="{station}")
_NO_VALUES = say("values-nested")


class Sample(NamedTuple):
    """The values that become one reading."""

    station: str | None
    context: Context
    points: list[Point]
    may_be_empty: bool  # it is only a part of its message, and may hold nothing but labels


class Fault(NamedTuple):
    reason: str
    quantities: tuple[str, ...] = ()


class Interpreter:
    def __init__(self, settings: Telemetry, site: Site) -> None:
        self.names = Names(settings, site)
        self.splitter = Splitter(settings, site, self.names)
        self._zone, self._stations = settings.zone or site.zone, site.stations
        self._tags: dict[tuple[str, str], list[str]] = {}  # the first two for each quantity

    def inputs(self, messages: Iterable[object], now: float, retained: bool = False) -> list[Input]:
        """Each message is an object of values, a `Message` that holds one, or a rejection.

        With `retained`, a broker has held them for an unknown time, so their arrival dates nothing.
        """
        gate, inputs = Gate(self._zone, self._stations, now), list[Input]()
        for sample in self._samples(messages, now):
            if isinstance(sample, Rejected):
                inputs.append(sample)
            else:
                inputs += self._admit(sample, gate, now, retained)
        return inputs

    def _samples(self, messages: Iterable[object], now: float) -> Iterable[Sample | Rejected]:
        samples: list[Sample | Rejected] = []
        lists: dict[object, Sample] = {}
        for message in messages:
            if isinstance(message, Rejected):
                samples.append(message)
                continue
            body, outer = message if isinstance(message, Message) else Message(message)
            if not isinstance(body, dict):
                if not isinstance(body, Fault):
                    body = Fault(say("not-a-reading", given=quote(body)))
                samples.append(self._rejection("format", [body], self._station(outer), now))
                continue
            for points in self.splitter.points(body, outer, now):
                open_samples = lists if points[0].listed else {}
                part = points[0].listed or len({point.context.stamp[1:] for point in points}) > 1
                for context, alike in groupby(map(self._untagged, points), attrgetter("context")):
                    station = self._station(context)
                    key = station, context.stamp[1:], bool(context.forecast), context.sample_id
                    if key not in open_samples:
                        open_samples[key] = Sample(station, context, [], part)
                        samples.append(open_samples[key])
                    open_samples[key].points.extend(alike)
        return samples

    def _station(self, context: Context) -> str | None:
        return self.names.station(context.fixed_station or context.station, context.device)

    def _untagged(self, point: Point) -> Point:
        if not point.listed:
            return point
        name, unit, device = self.names.tag(point.name, point.context.unit)
        context = point.context._replace(unit=unit, device=point.context.device or device)
        if name == point.name:
            return point._replace(context=context)
        if station := self.names.known(self._station(context)):
            tags = self._tags.setdefault((station, self.names.quantity(name, unit)), [])
            if point.name not in tags and len(tags) < 2:
                tags.append(point.name)
        return point._replace(name=name, context=context, shortened=True)

    def _admit(self, sample: Sample, gate: Gate, now: float, retained: bool) -> Iterator[Input]:
        station, context = sample.station, sample.context
        values, units, faults = self._values(sample)
        if values and (context.stamp.question or not station):
            fault = Fault(context.stamp.question or _NO_STATION, tuple(values))
            cause: Cause = "time" if context.stamp.question else "station"
            yield self._rejection(cause, [fault, *faults], station, now)
            return
        if faults:
            yield self._rejection("value", faults, station, now)
        if not values:
            return
        undated = context.stamp.rank is Rank.ARRIVAL
        time = format_time(now, UTC) if undated else context.stamp.text
        record = {"station": station, "time": time, "values": values, "forecast": context.forecast}
        details = {"units": units, "sample_id": context.sample_id, "reported": context.reported}
        details |= {"issued": context.issued, "ensemble": context.ensemble}
        reading, rejected = gate.admit(record | {key: own for key, own in details.items() if own})
        if reading:
            reading.retained, reading.undated = retained, retained and undated
            reading.trimmed |= bool(faults)
        yield from filter(None, (reading, rejected))

    def _rejection(
        self, cause: Cause, faults: list[Fault], station: str | None, now: float
    ) -> Rejected:
        reason = "; ".join(list(dict.fromkeys(fault.reason for fault in faults))[:MOST_REASONS])
        lost = {name: None for fault in faults for name in fault.quantities if name}
        names = sorted(lost, key=lambda name: name not in self.names.watched)[:MAX_VALUES]
        return Rejected(cause, reason, self.names.known(station), now, tuple(names))

    def _values(self, sample: Sample) -> tuple[dict[str, object], dict[str, str], list[Fault]]:
        """What goes on to the gate, its units, and what is refused here."""
        translator, faults = self.names.translator, list[Fault]()
        cells: list[tuple[str, object, Meaning]] = []
        explained = sample.may_be_empty  # whether it is known why there might be no values
        for point in sample.points:
            name, value, context = point[:3]
            if self.names.is_left_out(name):
                explained = True
                continue
            found = translator.meaning(name, context.unit, context.fraction)
            value = int(value) if type(value) is bool else value
            if not name or self._is_label(name, value, found):
                if hidden := self.names.within(value):
                    reason = say("holds-more", given=quote(name), inner=hidden[0])
                    faults.append(Fault(reason, hidden))
                explained |= context.enveloped and not (value and isinstance(value, dict | list))
            elif reason := self._objection(name, point, found, sample.station):
                lost = found.name or found.resembles, found.resembles
                faults.append(Fault(reason, lost))
            else:
                cells.append((name, translator.bounded(value, context.bound), found))
                if found.name and found.remark:
                    _say_once(f"a feed's {quote(name)}: {found.remark}")
        values, units, refused = translator.translate(cells)
        faults += (Fault(f"{quote(n)}: {m.remark}", (m.resembles,)) for n, m in refused.items())
        if not (cells or faults or explained):
            faults.append(Fault(_NO_VALUES))
        return values, units, faults

    def _is_label(self, name: str, value: object, found: Meaning) -> bool:
        """A label such as "device": "A7" is passed over, but text in place of a flow is a fault."""
        if found.name in QUANTITIES or found.name in self.names.watched:
            return False
        if isinstance(value, dict | list):
            return bool(found.name)
        if not isinstance(value, str) or found.remark or value.startswith(("<", ">")):
            return False
        read = self.names.translator.translate([(name, value, found)]).values
        return isinstance(read.get(found.name), str)

    def _objection(self, name: str, point: Point, found: Meaning, station: str | None) -> str:
        context, given = point.context, quote(name)
        if code := context.bad_by_path or context.bad:
            return say("bad-quality", given=given, quality=code)
        if context.bound and context.bound_is_shared:
            own = quote(f"{point.name}_qualifier")
            return say("bound-shared", given=given, bound=quote(context.bound), own=own)
        tags = self._tags.get((station or "", found.name or found.resembles), [])
        if point.shortened and len(tags) > 1:  # neither is kept, lest one clear the other's alarm
            both = " and ".join(map(quote, tags))
            return say("tags-alike", given=given, both=both)
        watched = self.names.watched
        if context.unit and found.name not in watched and found.resembles in watched:
            return say("not-usable", given=given, why=found.remark)
        return ""


@lru_cache(maxsize=4096)
def _say_once(remark: str) -> None:
    log.warning("%s", remark)
