"""Stretches of time, in order, and few enough to store."""

from collections.abc import Iterable, Sequence

Span = tuple[float, float]
Spans = tuple[Span, ...]

KEEP_SPANS = 256


def with_span(spans: Spans, new: Span, join_within_s: float = 0.0) -> Spans:
    """Add a span of time. To stay small, the two with the least between them become one."""
    joined: list[Span] = []
    for start, end in sorted([*spans, new]):
        if joined and start - joined[-1][1] <= join_within_s:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    if len(joined) > KEEP_SPANS:
        at = min(range(KEEP_SPANS), key=lambda index: joined[index + 1][0] - joined[index][1])
        joined[at : at + 2] = [(joined[at][0], joined[at + 1][1])]
    return tuple(joined)


def span_at(spans: Spans, time: float) -> Span | None:
    """The span that holds a time. A span does not hold its own end."""
    return next((span for span in spans if span[0] <= time < span[1]), None)


def overlaps(some: Iterable[Span], others: Sequence[Span]) -> list[Span]:
    pairs = ((max(a, c), min(b, d)) for a, b in some for c, d in others)
    return sorted((start, end) for start, end in pairs if start < end)
