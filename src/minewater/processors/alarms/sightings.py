"""A small memory of which values a signal had when, to tell a repeat from something new.

Each entry is a first and last time, and the lowest and highest value between them. To stay small,
older entries merge. So a repeat is always known, and an old new value may pass for one.
"""

from minewater.processors.alarms.spans import Span

Sighting = tuple[float, float, float, float]
Sightings = tuple[Sighting, ...]

MOST_KEPT, NEVER_MERGED, MERGED_AT_ONCE = 64, 16, 16
ALIKE_SHARE = 0.05  # the same reading by another route may be rounded otherwise


def add(seen: Sightings, time: float, value: float) -> Sightings:
    if seen and time <= seen[-1][1] and may_have(seen, time, value):
        return seen
    kept = sorted([*seen, (time, time, value, value)])
    for _ in range(MERGED_AT_ONCE if len(kept) > MOST_KEPT else 0):
        at = min(range(len(kept) - NEVER_MERGED - 1), key=lambda n: kept[n + 1][1] - kept[n][0])
        first, last, lowest, highest = zip(*kept[at : at + 2], strict=True)
        kept[at : at + 2] = [(min(first), max(last), min(lowest), max(highest))]
    return tuple(kept)


def without(seen: Sightings, time: float) -> Sightings:
    return tuple(entry for entry in seen if not entry[0] == time == entry[1])


def has(seen: Sightings, time: float, value: float) -> bool:
    return (time, time, value, value) in seen


def may_have(seen: Sightings, time: float, value: float) -> bool:
    return any(first <= time <= last and low <= value <= high for first, last, low, high in seen)


def is_unlike(seen: Sightings, time: float, value: float, within: Span) -> bool:
    """Whether a value differs from what was seen at its time, or else on each side of it."""
    own = [entry for entry in seen if entry[0] < within[1] and within[0] <= entry[1]]
    near = [entry for entry in own if entry[0] <= time <= entry[1]]
    if near:
        return all(_is_outside(value, low, high) for _, _, low, high in near)
    near = [e for e in own if e[1] < time][-1:] + [e for e in own if e[0] > time][:1]
    return not near or _is_outside(value, min(e[2] for e in near), max(e[3] for e in near))


def _is_outside(value: float, low: float, high: float) -> bool:
    return not low - ALIKE_SHARE * abs(low) <= value <= high + ALIKE_SHARE * abs(high)
