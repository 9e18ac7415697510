"""A reply of the Open-Meteo weather service, as reading records.

A reply does not say which of its values are forecasts, so the time at which it was fetched does.
"""

import csv
import re
from datetime import datetime, timedelta, timezone
from typing import Any

from minewater.core.errors import UserError, quote
from minewater.core.times import DAY_S, local_time
from minewater.formats.payload import Translator
from minewater.site.hints import Hints

LONGEST_FORECAST_S = 16 * DAY_S

# Others keep their own names.
_NAMES = re.compile(
    r"temperature_2m(_mean|_min|_max)?|(precipitation|rain|snowfall)(_sum)?|snow_depth"
)
_MEMBER = re.compile(r"(.+)_member\d+")
_ENSEMBLE_OF = "temperature_2m_mean", "precipitation_sum"
_TRANSLATOR = Translator(Hints())


def is_reply(document: object) -> bool:
    return isinstance(document, dict) and (
        "utc_offset_seconds" in document or document.keys() == {"error", "reason"}
    )


def records(document: dict[str, Any], station: str, now: float | None) -> list[dict[str, Any]]:
    """The hourly and daily values. What is not over at `now` is a forecast.

    With no `now`, the reply's own `current` time serves. Failing that, its last 16 days are
    forecasts, as they may be. Raises UserError for a reply that holds an error or is malformed.
    """
    if isinstance(document, dict) and document.get("error"):
        raise UserError(f"Open-Meteo answered: {quote(document.get('reason'), 200)}")
    try:
        # One offset holds for the whole reply, even across a change of the clocks.
        zone = timezone(timedelta(seconds=document["utc_offset_seconds"]))
        steps = [step for part in ("hourly", "daily") for step in _steps(document, part, zone)]
        if now is None and "current" in document:
            now = _moment(document["current"]["time"], zone).timestamp()
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, OSError) as error:
        raise UserError(f"not a whole Open-Meteo reply: {quote(error, 100)}") from None
    if not steps:
        raise UserError("the Open-Meteo reply has no `hourly` or `daily` values: ask for some")
    if now is None:
        now = max(end for end, *_ in steps) - LONGEST_FORECAST_S - 1
    return [
        {"station": station, "time": stamp, "values": values}
        | ({"forecast": True} if end > now else {})
        | ({"ensemble": ensemble} if end > now and ensemble else {})
        for end, stamp, values, ensemble in steps
        if values
    ]


def _steps(
    document: dict[str, Any], part: str, zone: timezone
) -> list[tuple[float, str, dict[str, object], dict[str, list[object]]]]:
    """When each step is over, its time, values and members. An hour's rain fell before its time."""
    if part not in document:
        return []
    series, steps = dict(document[part]), []
    times = series.pop("time")
    for time, *cells in zip(times, *series.values(), strict=True):
        ours: dict[str, object] = {}
        values: dict[str, object] = {}
        members: dict[str, list[object]] = {}
        for name, cell in zip(series, cells, strict=True):
            of = member[1] if (member := _MEMBER.fullmatch(name)) else name
            if of in _ENSEMBLE_OF and isinstance(cell, int | float) and cell == cell:
                cell = max(cell, 0) if of == "precipitation_sum" else cell  # it can dip under 0
                given: dict[str, object] = {f"{of} ({document[f'{part}_units'][of]})": cell}
                for own, value in _TRANSLATOR.for_gate(given)[0].items():
                    members.setdefault(own, []).append(value)
            if member:
                continue
            if _NAMES.fullmatch(name):
                ours[f"{name} ({document[f'{part}_units'][name]})"] = cell
            elif isinstance(cell, int | float) and cell == cell:  # sunrise is a time
                values[name] = cell
        moment, values = _moment(time, zone), _TRANSLATOR.for_gate(ours)[0] | values
        ensemble = {name: own for name, own in members.items() if name in values and own[1:]}
        if part == "daily":
            steps.append((moment.timestamp() + DAY_S, moment.date().isoformat(), values, ensemble))
        else:
            steps.append((moment.timestamp(), moment.isoformat(), values, {}))
    return steps


def _moment(time: str | float, zone: timezone) -> datetime:
    if isinstance(time, str):
        return datetime.fromisoformat(time).replace(tzinfo=zone)
    return local_time(time, zone)


def is_csv_reply(head: str) -> bool:
    return head.startswith("latitude,longitude,elevation,utc_offset_seconds,")


def from_csv(text: str) -> dict[str, Any]:
    """The reply that a CSV download holds: the place, then a table for each part."""
    try:
        place, *tables = (list(csv.reader(part.split("\n"))) for part in text.strip().split("\n\n"))
        document: dict[str, Any] = {"utc_offset_seconds": int(place[1][3])}
        for (_, *titles), *rows in tables:
            times, *columns = zip(*rows, strict=True)
            if len(times[0]) == len("2027-03-01") and "-" in times[0]:
                part = "daily"
            elif len(times) > 1 and all(time.endswith(":00") for time in times):
                part = "hourly"
            else:
                continue  # the current and 15-minute values repeat the hourly ones
            document[part], document[f"{part}_units"] = {"time": times}, {}
            for title, cells in zip(titles, columns, strict=True):
                name, _, unit = title.rstrip(")").partition(" (")
                if unit != "iso8601":
                    document[part][name] = [float(cell or "nan") for cell in cells]
                    document[f"{part}_units"][name] = unit
    except (LookupError, ValueError, csv.Error) as error:
        raise UserError(f"not a whole Open-Meteo reply: {quote(error, 100)}") from None
    return document
