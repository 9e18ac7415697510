"""The measures of an alarm load from ISA-18.2, for a replay and for the month's report."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo
from typing import NamedTuple

from minewater.core.events import Alarm, Level, episode
from minewater.core.times import DAY_S, LONG_AGO, MINUTE_S, format_time
from minewater.site.built_in import LIMIT_UNJUDGED, MAINTENANCE, SENSOR_FAULT, WEATHER_GAP

MONTH_S = 365.25 * DAY_S / 12
FLOOD_ALARMS, FLOOD_S = 10, 10 * MINUTE_S
# Three raises in a minute is the standard's chatter. Mine sensors report more slowly than that,
# so a rule also chatters if it comes back this often in a day.
CHATTER = ((3, MINUTE_S), (6, DAY_S))
STALE_S = DAY_S
# While one of these stands, some rule cannot see, or is not heard.
BLINDING_RULES = {"silent", "no-signal", "rejected", "feed", "stalled"}
BLINDING_RULES |= {SENSOR_FAULT, WEATHER_GAP, LIMIT_UNJUDGED, MAINTENANCE}
SHELVED = "shelved"


class Load(NamedTuple):
    station: str
    rule: str
    level: Level
    raises: int
    standing_s: float
    longest_s: float
    most_in_a_day: int
    chatters: bool


class Flood(NamedTuple):
    start: float
    end: float
    alarms: int


class Spell(NamedTuple):
    """A time for which an alarm stood or a shelf was on, with the step that began it."""

    step: Alarm
    end: float


class Backtest:
    def __init__(
        self, alarms: Iterable[Alarm], start: float, end: float, is_record: bool = False
    ) -> None:
        """With nobody to reset it, a latched alarm counts as standing while its condition does.

        A record has steps from before and after the period too, and its latches stand until reset.
        """
        self.start, self.end = start, end
        self._stood: list[Spell] = []
        self._shelves: list[Spell] = []
        self._acknowledged: dict[str, float] = {}  # by episode
        standing, shelved = dict[tuple[str, str], int](), dict[tuple[str, str], int]()
        for alarm in alarms:
            key = alarm.station, alarm.key
            if alarm.state in ("raised", "recurred") and key not in standing:
                standing[key] = len(self._stood)
                self._stood.append(Spell(alarm, end))
            elif alarm.state == "cleared" or (alarm.state == "returned" and not is_record):
                _close(self._stood, standing.pop(key, None), alarm.time)
            elif alarm.state == "acknowledged":
                self._acknowledged.setdefault(episode(alarm), alarm.time)
            elif alarm.state in ("shelved", "unshelved"):
                _close(self._shelves, shelved.pop(key, None), alarm.time)
                if alarm.state == "shelved":
                    shelved[key] = len(self._shelves)
                    self._shelves.append(Spell(alarm, min(alarm.until or end, end)))
        own = (s for s in self._stood if not is_record or start <= s.step.time < end)
        self._raises = sorted(own, key=lambda spell: spell.step.time)

    @property
    def raises(self) -> list[Alarm]:
        return [spell.step for spell in self._raises]

    def by_month(self, zone: tzinfo) -> dict[str, Counter[Level]]:
        months: dict[str, Counter[Level]] = defaultdict(Counter)
        for alarm in self.raises:
            months[format_time(alarm.time, zone)[:7]][alarm.level] += 1
        return months

    def loads(self) -> list[Load]:
        """The busiest first."""
        by_rule = defaultdict(list)
        for spell in self._raises:
            by_rule[spell.step.station, spell.step.rule].append(spell)
        loads = []
        for key, spells in by_rule.items():
            times = [step.time for step, _ in spells]
            longest_s = max(max(end - step.time, 0) for step, end in spells)
            chatters = any(max(_within(times, span_s)) >= most for most, span_s in CHATTER)
            sizes = len(spells), self._covered_s(spells), longest_s, max(_within(times, DAY_S))
            loads.append(Load._make([*key, spells[-1].step.level, *sizes, chatters]))
        return sorted(loads, key=lambda load: (-load.raises, load.station, load.rule))

    def floods(self) -> list[Flood]:
        times = [alarm.time for alarm in self.raises]
        runs: list[list[int]] = []
        for first, count in enumerate(_within(times, FLOOD_S)):
            if count > FLOOD_ALARMS and runs and first < runs[-1][1]:
                runs[-1][1] = first + count
            elif count > FLOOD_ALARMS:
                runs.append([first, first + count])
        return [Flood(times[first], times[after - 1], after - first) for first, after in runs]

    def waits_s(self, level: Level) -> list[float]:
        """From the raise to the acknowledgement, of each alarm that had one."""
        times = ((self._acknowledged.get(a.id), a.time) for a in self.raises if a.level == level)
        return [max(answered - raised, 0) for answered, raised in times if answered is not None]

    def stale(self) -> list[Spell]:
        return self._long(self._stood)

    def long_shelves(self) -> list[Spell]:
        return self._long(self._shelves)

    def blind_s(self) -> dict[tuple[str, str], float]:
        """By station and cause, which is a built-in rule or SHELVED. The longest first."""
        found = {key: self._covered_s(spells) for key, spells in self._blinding().items()}
        return {key: found[key] for key in sorted(found, key=lambda k: -found[k]) if found[key]}

    def any_blind_s(self) -> float:
        return self._covered_s(spell for spells in self._blinding().values() for spell in spells)

    def _blinding(self) -> dict[tuple[str, str], list[Spell]]:
        found = defaultdict(list)
        for spell in self._stood:
            if spell.step.rule in BLINDING_RULES:
                found[spell.step.station, spell.step.rule].append(spell)
        for spell in self._shelves:
            found[spell.step.station, SHELVED].append(spell)
        return found

    def _long(self, spells: list[Spell]) -> list[Spell]:
        """Those of over a day that reach into the period. The longest first."""
        own = (s for s in spells if s.end > self.start and s.end - s.step.time > STALE_S)
        return sorted(own, key=lambda spell: spell.step.time - spell.end)

    def _covered_s(self, spells: Iterable[Spell]) -> float:
        """How much of the period lies in any of them."""
        total_s, reached = 0.0, LONG_AGO
        for start, end in sorted((max(step.time, self.start), end) for step, end in spells):
            total_s, reached = total_s + max(end - max(start, reached), 0), max(reached, end)
        return total_s


def _close(spells: list[Spell], place: int | None, time: float) -> None:
    if place is not None:
        spells[place] = Spell(spells[place].step, min(time, spells[place].end))


def _within(times: Sequence[float], span_s: float) -> Iterator[int]:
    """How many times fall in the span that starts at each."""
    return (bisect_left(times, time + span_s) - at for at, time in enumerate(times))
