"""The flows that may come: the buckets on each trace of the weather, with the model's own error.

The blend is too slow to run on every trace. It runs once, on the forecast at face value, and the
buckets say how far each trace's weather moves the flow from that.
"""

from typing import NamedTuple

import numpy as np

from minewater.models.flow.catchment import FLOW, Run
from minewater.models.flow.correction import Course, corrected, stirring
from minewater.models.flow.scenarios import NORMAL, TRACES, ranks
from minewater.models.flow.simulation import Parts, twins_of
from minewater.models.stored import Floats

LOW, HIGH = round(0.05 * TRACES) - 1, round(0.95 * TRACES)  # of the sorted traces
STIRRED_DAYS = 10  # after which nothing is left of a storm's stir


class Swing(NamedTuple):
    """What the weather's traces do, whatever the gauge says. Each has a row a day ahead."""

    flow: Floats  # by trace: its log flow less that of the forecast at face value
    stir: Floats  # by trace
    twins: Floats  # what is left of past gaps in the weather


class Traces(NamedTuple):
    m3s: Floats  # trace, day
    band: Floats  # day, (middle, low, high)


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
    water = np.vstack([past[1], out[:, :TRACES, 1]]) / parts.mean_water_mm
    stir = stirring(flows, water)[STIRRED_DAYS:]
    return Swing(flow - np.log(ahead[:, FLOW, None] + offset), stir, twins_of(plain_m3s, offset))


def traces_of(course: Course, swing: Swing, offset_m3s: float) -> Traces:
    """The course ends with the swing's days, and has no gauging on them."""
    days = len(swing.flow)
    first = len(course.flow) - days
    course = course._replace(twins=np.vstack([course.twins[:first], swing.twins]))
    wanted = np.arange(len(course.flow)) >= first
    each = [corrected(course, lead + 1, wanted)[first + lead] for lead in range(days)]
    shift, since, unknown, scale = np.array(each).T[..., None]
    flow = course.flow[first:, None] + shift + swing.flow
    # The model errs most in the traces that have a storm.
    since = since + scale**2 * np.cumsum(swing.stir**2 - course.stir[first:, None] ** 2, axis=0)
    deviation = np.sqrt(np.minimum(since, course.spread[first:, None] ** 2) + unknown)
    m3s = np.maximum(np.exp(flow + deviation * NORMAL[ranks(days)[:, 2]]) - offset_m3s, 0)
    low, high = np.sort(m3s)[:, [LOW, HIGH]].T
    middle = np.clip(np.exp(flow).mean(axis=1) - offset_m3s, low, high)
    return Traces(m3s.T.round(8), np.column_stack([middle, low, high]).round(8))
