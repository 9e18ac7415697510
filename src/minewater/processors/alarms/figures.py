"""What a condition compares with its limit, if not the value: its change, its ratio, or a count."""

from statistics import median

from minewater.processors.alarms.spans import Spans
from minewater.processors.alarms.thresholds import Limit, breaches

SAMPLES_A_SPAN = 48  # kept of a rate's or a baseline's span, however fast the sensor
BASELINE_AFTER = 0.25  # of its span, or else after this many samples:
BASELINE_SAMPLES = 12
LARGEST_RATIO = 1e6  # to a baseline of zero


def change(past: Spans, time: float, value: float, span_s: float) -> tuple[float | None, Spans]:
    """The change since the span began. The value then is read off the line between two others."""
    before = [sample for sample in past if sample[0] < time]
    if not before:
        return None, ((time, value),)
    start = time - span_s
    kept = before[max(sum(then <= start for then, _ in before) - 1, 0) :]
    (then, earlier), (later_time, later) = [*kept, (time, value)][:2]
    if then < start:
        earlier += (later - earlier) * (start - then) / (later_time - then)
    # The newest is always kept, and is dropped again if it proves too near the one before.
    if len(kept) > 1 and kept[-1][0] - kept[-2][0] < span_s / SAMPLES_A_SPAN:
        kept.pop()
    return round(value - earlier, 12), (*kept, (time, value))


def ratio(rule: Limit, past: Spans, value: float, span_s: float) -> float | None:
    """The baseline is the median of the span. Until enough of that has been seen, it is the
    worst value so far, so that a new rule is neither blind nor quick to cry wolf."""
    if _is_learned(past, span_s):
        baseline = median(kept for _, kept in past)
    else:
        baseline = rule.sign * max((rule.sign * kept for _, kept in past), default=0.0)
        if len(past) < 2 or baseline <= 0:
            return None
    found = value / baseline if baseline else LARGEST_RATIO if value > 0 else 1.0
    return max(min(found, LARGEST_RATIO), -LARGEST_RATIO)


def with_sample(past: Spans, time: float, value: float, span_s: float) -> Spans:
    """A baseline's samples, with one more if it is not too near another."""
    if any(abs(time - then) < span_s / SAMPLES_A_SPAN for then, _ in past):
        return past
    kept = sorted([*past, (time, value)])
    # After an outage the old samples are all that is known, so some always stay.
    recent = sum(then > kept[-1][0] - span_s for then, _ in kept)
    return tuple(kept[-max(recent, BASELINE_SAMPLES if _is_learned(past, span_s) else 0) :])


def steady_at(time: float, value: float, span_s: float) -> Spans:
    """The samples of a baseline that has just been learned, all at one value."""
    apart_s = span_s / SAMPLES_A_SPAN
    return tuple((time - n * apart_s, value) for n in reversed(range(BASELINE_SAMPLES)))


def with_hit(rule: Limit, hits: Spans, time: float, figure: float | str, among: int) -> Spans:
    """The last few times, each with 1 if it breached."""
    others = [(then, hit) for then, hit in hits if then != time]
    return (*others, (time, float(breaches(rule, figure))))[-among:]


def _is_learned(past: Spans, span_s: float) -> bool:
    spanned_s = past[-1][0] - past[0][0] if past else 0.0
    return len(past) >= BASELINE_SAMPLES or spanned_s >= BASELINE_AFTER * span_s
