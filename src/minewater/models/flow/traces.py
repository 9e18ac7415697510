"""The flows that may come: the buckets on each trace of the weather, with the model's own error.

The blend is too slow to run on every trace. It runs once, on the forecast at face value, and the
buckets say how far each trace's weather moves the flow from that.
"""

from typing import NamedTuple

import numpy as np

from minewater.models.flow.catchment import FLOW, TRACES, WATER, Run
from minewater.models.flow.correction import STIR, Correction, Course, corrected, stirring, wetness
from minewater.models.flow.scenarios import NORMAL, ranks
from minewater.models.flow.simulation import Parts, twins_of
from minewater.models.stored import Floats

MEDIAN_LOW_HIGH = [TRACES // 2, TRACES // 20, -1 - TRACES // 20]  # of the sorted traces
STIRRED_DAYS = 10  # after which nothing is left of a storm's stir


class Swing(NamedTuple):
    """What the weather's traces do, whatever the gauge says. Each has a row a day ahead."""

    flow: Floats  # by trace: its log flow less that of the forecast at face value
    wet: Floats  # by trace, likewise, and from today
    stir: Floats  # by trace
    twins: Floats  # what is left of past gaps in the weather


class Traces(NamedTuple):
    m3s: Floats  # trace, day
    band: Floats  # day, (middle, low, high)
    unstretched: Floats  # day, (median, low, high), for the track record


def swing_of(parts: Parts, run: Run, today: int, weather: Floats) -> Swing:
    """`weather` is the traces of the days after today, which the run has reached."""
    offset, models = parts.offset_m3s, len(parts.catchment.parameters)
    row, days = today + 1 - run.first_day, len(weather)
    ahead, own = run.table[row : row + days], np.arange(TRACES) % models
    # Each bucket model is measured against itself, so that their disagreement is not counted twice.
    plain = np.broadcast_to(ahead[:, None, :2], (days, models, 2))
    out = run.branch(today, np.append(own, np.arange(models)), np.hstack([weather, plain]))
    traced_m3s, plain_m3s = out[:, :TRACES, 0], out[:, TRACES:, 0]
    flow = np.log((traced_m3s + offset) / (plain_m3s[:, own] + offset))
    flow += np.log(plain_m3s.mean(axis=1, keepdims=True) + offset)

    past = run.table[row - STIRRED_DAYS : row, FLOW : FLOW + 2].T[..., None].repeat(TRACES, 2)
    flows = np.vstack([np.log(past[0] + offset), flow])
    wet = wetness(np.vstack([past[1], out[:, :TRACES, 1]]) / parts.mean_water_mm)
    plain_wet = wetness(run.table[row - 1 : row + days, WATER, None] / parts.mean_water_mm)
    return Swing(
        flow - np.log(ahead[:, FLOW, None] + offset),
        wet[-days - 1 :] - plain_wet,
        stirring(flows, wet)[-days:],
        twins_of(plain_m3s, offset),
    )


def traces_of(
    course: Course, swing: Swing, lead: int, stretches: Floats, offset_m3s: float
) -> Traces:
    """The course ends with the swing's days. Each uses gaugings at least `lead` days older."""
    days = len(swing.flow)
    first = len(course.flow) - days
    course = course._replace(twins=np.vstack([course.twins[:first], swing.twins]))
    wanted = np.arange(len(course.flow)) >= first
    each = [
        [part[first + n] for part in corrected(course, max(n + 1, lead), wanted)]
        for n in range(days)
    ]
    own = Correction(*(np.array(part).reshape(days, -1) for part in zip(*each, strict=True)))
    flow = course.flow[first:, None] + own.shift + swing.flow
    for column, term in enumerate((swing.flow, swing.wet[1:], swing.wet[:-1])):
        flow += own.slopes[:, column, None] * term
    # The model errs most in the traces that have a storm.
    stirred = np.cumsum(swing.stir**2 - course.stir[first:, None] ** 2, axis=0)
    own = own._replace(since=own.since + own.scale**2 * STIR * stirred)
    deviation = own.deviation(course.spread[first:, None])
    drawn = flow + deviation * NORMAL[ranks(days)[:, 2]]
    plain = np.sort(drawn)[:, MEDIAN_LOW_HIGH]

    def stretched_m3s(logs: Floats) -> Floats:
        apart = logs - plain[:, :1]
        logs = plain[:, :1] + apart * np.where(apart < 0, stretches[:, :1], stretches[:, 1:])
        return np.asarray(np.maximum(np.exp(logs) - offset_m3s, 0).round(8))

    _, low, high = stretched_m3s(plain).T
    middle = np.clip((np.exp(flow).mean(axis=1) - offset_m3s).round(8), low, high)
    band = np.column_stack([middle, low, high])
    return Traces(stretched_m3s(drawn).T, band, np.exp(plain) - offset_m3s)
