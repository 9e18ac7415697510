"""What a site's rules would have done: the measures of an alarm load from ISA-18.2."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo
from typing import NamedTuple

from minewater.core.events import Alarm, Level
from minewater.core.times import DAY_S, MINUTE_S, format_time

MONTH_S = 365.25 * DAY_S / 12
FLOOD_ALARMS, FLOOD_S = 10, 10 * MINUTE_S
# Three raises in a minute is the standard's chatter. Mine sensors report more slowly than that,
# so a rule also chatters if it comes back this often in a day.
CHATTER = ((3, MINUTE_S), (6, DAY_S))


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


class Backtest:
    """With nobody to reset it, a latched alarm counts as standing while its condition does."""

    def __init__(self, alarms: Iterable[Alarm], start: float, end: float) -> None:
        self.start, self.end = start, end
        self._raises: list[Alarm] = []
        self._spans: dict[tuple[str, str], list[list[float]]] = defaultdict(list)
        standing = set()
        for alarm in alarms:
            key = alarm.station, alarm.rule
            if alarm.state in ("raised", "recurred") and key not in standing:
                standing.add(key)
                self._raises.append(alarm)
                self._spans[key].append([alarm.time, end])
            elif alarm.state in ("cleared", "returned") and key in standing:
                standing.remove(key)
                self._spans[key][-1][1] = alarm.time
        self._raises.sort(key=lambda alarm: alarm.time)

    def by_month(self, zone: tzinfo) -> dict[str, Counter[Level]]:
        months: dict[str, Counter[Level]] = defaultdict(Counter)
        for alarm in self._raises:
            months[format_time(alarm.time, zone)[:7]][alarm.level] += 1
        return months

    def loads(self) -> list[Load]:
        """The busiest first."""
        levels = {(alarm.station, alarm.rule): alarm.level for alarm in self._raises}
        loads = []
        for key, spans in self._spans.items():
            times = sorted(start for start, _ in spans)
            lengths = [max(end - start, 0) for start, end in spans]
            chatters = any(max(_within(times, span_s)) >= most for most, span_s in CHATTER)
            sizes = len(spans), float(sum(lengths)), max(lengths), max(_within(times, DAY_S))
            loads.append(Load._make([*key, levels[key], *sizes, chatters]))
        return sorted(loads, key=lambda load: (-load.raises, load.station, load.rule))

    def floods(self) -> list[Flood]:
        times = [alarm.time for alarm in self._raises]
        runs: list[list[int]] = []
        for first, count in enumerate(_within(times, FLOOD_S)):
            if count > FLOOD_ALARMS and runs and first < runs[-1][1]:
                runs[-1][1] = first + count
            elif count > FLOOD_ALARMS:
                runs.append([first, first + count])
        return [Flood(times[first], times[after - 1], after - first) for first, after in runs]


def _within(times: Sequence[float], span_s: float) -> Iterator[int]:
    """How many times fall in the span that starts at each."""
    return (bisect_left(times, time + span_s) - at for at, time in enumerate(times))
