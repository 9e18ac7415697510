"""The one gate that every feed's records pass to become readings."""

import json
from collections.abc import Container, Iterator
from contextlib import suppress
from datetime import tzinfo
from itertools import chain, islice, pairwise
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from minewater.core.batch import HISTORY, ROW, WHOLE_DAY, Batch, numbered
from minewater.core.errors import quote
from minewater.core.inputs import Input
from minewater.core.quantities import Value, as_number
from minewater.core.readings import (
    CLOCK_SKEW_S,
    ENSEMBLE_OF,
    Cause,
    Details,
    Reading,
    Rejected,
    too_early,
)
from minewater.core.times import parse_time
from minewater.core.values import parse_values, plain_range, standard_name
from minewater.core.words import say

MAX_VALUES, MAX_MEMBERS = 256, 200

_DETAILS, _NO_DETAILS = frozenset(Details.__struct_fields__), Details()


class _Plain(Struct, forbid_unknown_fields=True, gc=False):
    station: str
    time: str
    values: dict[str, float]


_decode_plain = msgspec.json.Decoder(list[_Plain]).decode


def decode_json(text: str | bytes | bytearray) -> Any:
    """The standard parser reads NaN, so one such value does not cost its whole batch."""
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError(say("not-json", why=say("too-nested"))) from None
    except ValueError as error:
        raise ValueError(say("not-json", why=error)) from None


def _ensemble(given: object, reading: Reading) -> dict[str, list[float]] | None:
    """A forecast's members. They may be spelt, and have units, as any values."""
    if given is None:
        return None
    wanted = say("ensemble-wanted", most=MAX_MEMBERS)
    if not (isinstance(given, dict) and reading.whole_day and len(given) <= len(ENSEMBLE_OF)):
        raise ValueError(wanted)
    ensemble = {}
    for spelt, members in given.items():
        if (name := standard_name(spelt)) not in ENSEMBLE_OF or not isinstance(members, list):
            raise ValueError(wanted)
        if name not in reading.values:
            raise ValueError(say("ensemble-alone", name=name))
        parsed = [parse_values({spelt: member}) for member in members[: MAX_MEMBERS + 1]]
        if faults := [fault for own in parsed for fault in own.faults.values()]:
            raise ValueError(say("ensemble-fault", why=faults[0]))
        ensemble[name] = [as_number(own.values[name]) for own in parsed if own.values]
        if len(ensemble[name]) < 2 or len(members) > MAX_MEMBERS:
            raise ValueError(wanted)
    return ensemble or None


class Gate:
    """Checks the records of one request or file, in their order.

    Without `stations` any name passes. Without `received` nothing is in the future.
    """

    def __init__(
        self,
        zone: tzinfo,
        stations: Container[str] | None = None,
        received: float | None = None,
        history: bool = False,
    ) -> None:
        self._request: list[Any] = []
        self._laters: dict[str, list[float]] = {}
        self._zone = zone
        self._stations = stations
        self._received = received
        self._history = history
        self._previous: dict[str, tuple[float, dict[str, Value]]] = {}

    def admit_plain(self, body: bytes) -> Batch[Input] | None:
        """A JSON array all at once, if `admit` would keep each of its records just as it is."""
        try:
            records = _decode_plain(body)
            stamps, stamp_of = numbered(map(attrgetter("time"), records))
            times = np.array([parse_time(stamp, self._zone) for stamp in stamps]).reshape(-1, 3)
        except (ValueError, RecursionError):
            return None
        rows, given = np.zeros(len(records), ROW), list(map(attrgetter("values"), records))
        stations, rows["station"] = numbered(map(attrgetter("station"), records))
        panels, rows["panel"] = numbered(map(tuple, given))
        rows["time"], rows["received"] = times[stamp_of, 0], self._received or 0.0
        rows["marks"] = WHOLE_DAY * times[stamp_of, 2] + HISTORY * self._history
        if not (
            records
            and self._stations is not None
            and all(map(self._stations.__contains__, stations))
            and all(0 < len(panel) <= MAX_VALUES for panel in panels)
            and (times[:, 0] == times[:, 1]).all()
            and (self._received is None or times[:, 0].max() <= self._received + CLOCK_SKEW_S)
        ):
            return None
        values = np.fromiter(chain.from_iterable(map(dict.values, given)), float)
        batch: Batch[Input] = Batch(stations, panels, (), rows, values)
        names, series = batch.series()
        lowest, highest = np.array(list(map(plain_range, names))).T
        return batch if ((lowest[series] <= values) & (values <= highest[series])).all() else None

    def admit_all(self, records: list[Any]) -> Iterator[tuple[Reading | None, Rejected | None]]:
        self._request = records
        return map(self.admit, records)

    def admit(self, record: object) -> tuple[Reading | None, Rejected | None]:
        """Return what is kept of a record and what is not."""
        if not isinstance(record, dict):
            return self._refuse("format", say("not-a-reading", given=quote(record)))
        station, stamp, raw = record.get("station"), record.get("time"), record.get("values")
        if not isinstance(station, str) or not station or not station.isprintable():
            return self._refuse("station", say("no-station-name"), raw=raw)
        if self._stations is not None and station not in self._stations:
            reason = say("unknown-station", station=quote(station))
            return self._refuse("station", reason, raw=raw)
        forecast = record.get("forecast") or False
        if not isinstance(forecast, bool):
            return self._refuse("format", say("forecast-not-boolean"), station, raw)
        if not isinstance(raw, dict):
            return self._refuse("format", say("no-values-object"), station)
        if len(raw) > MAX_VALUES:
            return self._refuse("size", say("too-many-values", most=MAX_VALUES), station, raw)
        if not isinstance(stamp, str):
            return self._refuse("time", say("no-time"), station, raw)
        try:
            earlier, later, whole_day = parse_time(stamp, self._zone)
        except ValueError as error:
            return self._refuse("time", str(error), station, raw)

        details = _NO_DETAILS
        if not _DETAILS.isdisjoint(record):
            try:
                given = {key: record[key] for key in _DETAILS if record.get(key) is not None}
                details = msgspec.convert(given, Details)
                msgspec.json.encode(details)  # JSON can spell half a character: none can be stored
            except UnicodeError:
                return self._refuse("format", say("not-unicode"), station, raw)
            except msgspec.ValidationError as error:
                return self._refuse("format", say("malformed", why=error), station, raw)
        values, faults, units = parse_values(raw, details.units)
        time = earlier if earlier == later else self._repeated(station, earlier, later, values)
        received = self._received or 0.0
        reading = Reading(
            station, time, values, received, whole_day, forecast, self._history, bool(faults)
        )
        if units or details is not _NO_DETAILS:
            reading.units, reading.sample_id = units or None, details.sample_id
            reading.reported = {n: r for n, r in details.reported.items() if n in values} or None
        if forecast:
            try:
                reading.issued = self._issued(record.get("issued"))
                reading.ensemble = _ensemble(record.get("ensemble"), reading)
            except ValueError as error:
                return self._refuse("format", str(error), station)
        ahead = self._received is not None and time > received
        if ahead and (early := too_early(reading, received, quote(stamp))):
            return None, early

        rejected = None
        if faults or not values:
            reason = "; ".join(list(faults.values())[:8]) or say("no-values")
            rejected = Rejected(
                "value", reason, station, received, tuple(filter(None, faults)), time
            )
        if not values:
            return None, rejected
        self._previous[station] = time, values
        return reading, rejected

    def _issued(self, stamp: object) -> float | None:
        if stamp is None:
            return None
        if not isinstance(stamp, str):
            raise ValueError(say("issued-not-text"))
        try:
            issued = parse_time(stamp, self._zone)[0]
        except ValueError as error:
            raise ValueError(say("issued-fault", why=error)) from None
        if self._received is not None and issued > self._received + CLOCK_SKEW_S:
            raise ValueError(say("issued-ahead", stamp=quote(stamp)))
        return issued

    def _repeated(
        self, station: str, earlier: float, later: float, values: dict[str, Value]
    ) -> float:
        """Place a local time that occurs twice: it is the later once the first has gone by."""
        if self._received is not None and later > self._received + CLOCK_SKEW_S:
            return earlier
        if station not in self._previous:
            return later if self._all_in_second_pass(station) else earlier
        before, measured = self._previous[station]
        again = before == earlier and not measured.keys().isdisjoint(values)
        return later if again or earlier < before <= later else earlier

    def _all_in_second_pass(self, station: str) -> bool:
        """Whether a request that opens in the repeated hour can lie wholly in its second pass."""
        if self._received is None:
            return False
        if not self._laters:
            for record in self._request:
                with suppress(TypeError, LookupError, ValueError):
                    earlier, later, _ = parse_time(record["time"], self._zone)
                    if earlier != later:
                        self._laters.setdefault(record["station"], []).append(later)
        laters = self._laters.get(station, [])
        past = all(later <= self._received + CLOCK_SKEW_S for later in laters)
        return past and all(one <= other for one, other in pairwise(laters))

    def _refuse(
        self, cause: Cause, reason: str, station: str | None = None, raw: object = None
    ) -> tuple[None, Rejected]:
        given = islice(raw, MAX_VALUES) if isinstance(raw, dict) else ()
        names = tuple(filter(None, (standard_name(name) for name in given)))
        return None, Rejected(cause, reason, station, self._received or 0.0, names)
