"""Which of a substance's fractions a condition judges.

What is dissolved is part of the total. So a dissolved result can prove the total too high, but
never low enough, and a result with no fraction stated proves nothing about either.
"""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from minewater.core.quantities import Value
from minewater.processors.alarms import thresholds
from minewater.processors.alarms.conditions import Test
from minewater.processors.alarms.evidence import Evidence
from minewater.processors.state import Watch


class Choice(NamedTuple):
    name: str
    breaches: bool
    whole: bool  # whether it speaks for the condition's own fraction


def choose(test: Test, values: Mapping[str, Value], has_better: bool = False) -> Choice | None:
    """A value that breaches, or else the one that says most. With `has_better`, the station has
    given a fraction that says more than the last of `test.reads`."""
    if not (present := [name for name in test.reads if name in values]):
        return None
    past = [n for n in present if not test.span_s and thresholds.breaches(test.own, values[n])]
    if test.signal != test.reads[0]:  # it watches either
        whole = present[0] != test.reads[-1] or not has_better
    else:
        whole = present[0] == test.signal
    return Choice((past or present)[0], bool(past), whole)


def view(test: Test, watches: dict[str, Watch], evidence: Evidence) -> Evidence | None:
    """The evidence with the chosen value under the condition's own signal, if any bears on it."""
    watch = watches.get(test.key)
    choice = choose(test, evidence.values, bool(watch and watch.has_better_fraction))
    if choice is None or not (choice.whole or choice.breaches):
        return None
    watch = watches[test.key] = watch or test.new_watch()
    watch.read_as = choice.name
    watch.has_better_fraction |= any(name in evidence.values for name in test.reads[:-1])
    doubts = {name: doubt for name, doubt in evidence.doubts.items() if name != test.signal}
    if doubt := evidence.doubts.get(choice.name) or (None if choice.whole else "partial"):
        doubts[test.signal] = doubt
    values = {**evidence.values, test.signal: evidence.values[choice.name]}
    return replace(evidence, values=values, doubts=doubts)
