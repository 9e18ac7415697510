"""Which key of a message holds its time, and what time that is."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, tzinfo
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from minewater.core.errors import quote
from minewater.core.series.spellings import name_key
from minewater.core.times import DAY_S, format_time, parse_time
from minewater.core.words import say
from minewater.formats.dates import Dates
from minewater.formats.numbers import Undecided
from minewater.site.hints import DateOrder

AGREE_WITHIN_S = 2.0
LEAST_TIME = 1e7  # as a number
RECENT_S = 30 * DAY_S  # under an unknown key, a number this near to now may be a time

_ALWAYS = ("time", "timestamp", "ts", "datetime")  # whatever they hold
_MEASURED = "measured|measurement|sampled|sample|observed|observation|collected|采样|监测|采集"
_RECEIVED = "received|receive|recv|rx|published|sent|created|updated|lastupdated|lastseen|server"
_NEUTRAL = "device|sensor|reading|event|source|recorded|record|logged|log|local|iso|ms|s|观测"
_TIME = "time|stamp|ts|date|day|epoch|unix|utc|clock|when|at|tm|dt|t|时间|日期|戳"
_WORD = f"(?:{_MEASURED}|{_RECEIVED}|{_NEUTRAL}|{_TIME}|\\d)"
_LIKELY = re.compile(f"{_WORD}*(?:{_TIME}|(?<=ed)|(?<=seen|sent)){_WORD}*")
_OF_SOMETHING_ELSE = re.compile("calib|boot|install|expir|next|firmware|build|uptime")
_WRAPPERS = ("meta", "metadata", "header", "payload", "data", "body", "message")
_DATE = re.compile(r"\d{4}[-/年]\d\d?[-/月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]\d{4}")
_CLOCK = re.compile(r"\d\d?:\d\d[\d:.]*(?: ?[AP]M|Z|[+-][\d:]+)?")
_IN_WORDS = re.compile(r"[A-Za-z]{3}.*\b20\d\d\b.*\d:\d\d|20\d{6}T\d{4}")


class Rank(IntEnum):
    """Of several times, the first here is the reading's."""

    STATED = 0  # by `time_path`
    MEASURED = 1
    PLAIN = 2
    RECEIVED = 3  # by a network, on the way here
    DAY = 4
    NESTED = 5
    UNCLEAR = 6
    ARRIVAL = 7


class Stamp(NamedTuple):
    rank: Rank
    text: str = ""  # for the gate, which rejects it if it is not ISO 8601
    question: str = ""  # why there is no text


class Stamps:
    def __init__(
        self, zone: tzinfo, order: DateOrder | None, explained: Callable[[str], bool]
    ) -> None:
        """`explained` says of a key that it is known to be something else."""
        self._zone, self._dates, self._explained = zone, Dates(order), explained

    def is_time(self, key: str, value: object) -> bool:
        if (rank := _rank(key)) is None:
            return False
        if key.casefold() in _ALWAYS or (rank is Rank.PLAIN and name_key(key) in _ALWAYS):
            return True
        if self._explained(key):
            return False
        if (number := _number(value)) is not None:
            return number >= LEAST_TIME  # t may be a temperature, and sample_time an interval
        return isinstance(value, str) and bool(re.search(r"\d[-/:.T]\d|\d{4}", value[:100]))

    def of(self, times: dict[str, Any], rest: dict[str, Any], outer: Stamp, now: float) -> Stamp:
        """The time of an object, from its keys that are times, its others, and what is round it."""
        if outer.rank is Rank.STATED:
            return outer
        if times:
            own = self._chosen(times)
            return own if own.rank <= max(outer.rank, Rank.PLAIN) else outer
        if outer.rank is not Rank.ARRIVAL:
            return outer
        hidden = list(self._hidden(rest, now))
        if likely := {key: value for key, value, sure in hidden if sure}:
            if any(key.partition(".")[0].casefold() in _WRAPPERS for key in likely):
                return self._chosen(likely)._replace(rank=Rank.NESTED)
            # Other values have times of their own, and the message is as new as the newest.
            stamps = (self.read(value, Rank.NESTED) for value in likely.values())
            return max(stamps, key=lambda stamp: self._instant(stamp) or 0)
        if hidden or {"year", "month", "day"} <= set(map(str.casefold, rest)):
            key = quote(hidden[0][0] if hidden else "year")
            return Stamp(Rank.UNCLEAR, question=say("time-unclear", key=key))
        return outer

    def read(self, value: object, rank: Rank, utc: bool = False) -> Stamp:
        if (seconds := _since_1970(value)) is not None:
            return Stamp(rank, format_time(seconds, UTC))
        try:
            text = self._dates.iso(str(value)[:100])
        except Undecided as error:
            return Stamp(rank, question=str(error))
        with suppress(ValueError):
            if utc and ":" in text:
                text = format_time(parse_time(text, UTC)[0], UTC)
        return Stamp(rank, text)

    def _chosen(self, times: dict[str, Any]) -> Stamp:
        stamps = {}
        for key, value in _joined(times).items():
            rank = _rank(key) or Rank.PLAIN
            if _is(_DATE, value) and rank is not Rank.MEASURED and key.casefold() not in _ALWAYS:
                rank = Rank.DAY
            stamps[key] = self.read(value, rank, "utc" in key.casefold())
        best = min(stamps.values())
        rivals = [key for key, stamp in stamps.items() if stamp.rank is best.rank]
        if len(rivals) == 1:
            return best
        instants = {key: at for key in rivals if (at := self._instant(stamps[key])) is not None}
        if not instants:
            return best
        first, last = (end(instants, key=instants.__getitem__) for end in (min, max))
        if instants[last] - instants[first] <= AGREE_WITHIN_S:
            return stamps[next(iter(instants))]
        question = say("times-differ", first=quote(first), last=quote(last))
        return Stamp(best.rank, question=question)

    def _instant(self, stamp: Stamp) -> float | None:
        try:
            return parse_time(stamp.text, self._zone)[0]
        except ValueError:
            return None

    def _hidden(
        self, fields: dict[str, Any], now: float, path: str = "", trusted: bool = True
    ) -> Iterator[tuple[str, object, bool]]:
        """What looks like a time under an unknown key or deeper in, and whether it surely is."""
        for key, value in fields.items():
            key = key[:100]
            if isinstance(value, dict | list):
                if _OF_SOMETHING_ELSE.search(key.casefold()) or self._explained(key):
                    continue
                for inner in value if isinstance(value, list) else [value]:
                    if isinstance(inner, dict):
                        own = key.casefold() in _WRAPPERS or "value" in inner or "v" in inner
                        sure = trusted and own and inner is value
                        yield from self._hidden(inner, now, f"{path}{key}.", sure)
            elif path and value is not None and self.is_time(key, value):
                yield path + key, value, trusted
            elif _resembles_time(key, value, now) and not self._explained(key):
                yield path + key, value, False


@lru_cache(maxsize=4096)
def _rank(key: str) -> Rank | None:
    """None unless the key is made of words for a time."""
    words = name_key(key)
    if len(words) > 30 or not _LIKELY.fullmatch(words):
        return None
    if re.search(_MEASURED, words):
        return Rank.MEASURED
    return Rank.RECEIVED if re.search(_RECEIVED, words) else Rank.PLAIN


def _joined(times: dict[str, Any]) -> dict[str, Any]:
    """A date and a time of day under two keys are one time."""
    days, clocks = ([key for key in times if _is(form, times[key])] for form in (_DATE, _CLOCK))
    if not len(days) == len(clocks) == 1:
        return times
    others = {key: value for key, value in times.items() if key not in days}
    return others | {clocks[0]: f"{times[days[0]]} {times[clocks[0]]}"}


def _is(form: re.Pattern[str], value: object) -> bool:
    return isinstance(value, str) and bool(form.fullmatch(value))


def _resembles_time(key: str, value: object, now: float) -> bool:
    if (seconds := _since_1970(value)) is not None:
        like = abs(seconds - now) < RECENT_S or bool(re.search("time|stamp|date", key.casefold()))
    else:
        like = isinstance(value, str) and bool(_DATE.match(value) or _IN_WORDS.match(value[:100]))
    return like and not _OF_SOMETHING_ELSE.search(key.casefold())


def _number(value: object) -> float | None:
    if isinstance(value, str):
        return float(value) if re.fullmatch(r"-?\d{1,19}(\.\d+)?", value) else None
    return value if isinstance(value, int | float) else None


def _since_1970(value: object) -> float | None:
    """A number counts from 1970, in whichever of s, ms, µs and ns puts it after 2001."""
    number = _number(value)
    if number is None or not number >= 10**9:
        return None
    scales = (per for per in (1, 10**3, 10**6, 10**9) if 10**9 * per <= number < 10**10 * per)
    return next((number / per_second for per_second in scales), None)
