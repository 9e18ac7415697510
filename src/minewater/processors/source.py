"""From chemistry readings to `source.*` signals."""

from collections import defaultdict
from typing import NamedTuple

from minewater.events import Signals
from minewater.models.source.chemistry import ANALYTES, MIN_IONS, major_ions
from minewater.models.source.model import SourceModel
from minewater.processors.state import StationState
from minewater.quantities import Value
from minewater.readings import Reading

KEEP_SAMPLES = 16

_ANALYTES = frozenset(ANALYTES)


class SourceJob(NamedTuple):
    signals: Signals  # filled in by `identify`
    whole: bool  # has every major ion that this station has ever reported
    model: SourceModel
    sample: dict[str, Value]


def take_in(state: StationState, reading: Reading, model: SourceModel) -> SourceJob | None:
    """Merge a reading into the sample of its time, and ask for an answer if one can be had."""
    analytes = {name: value for name, value in reading.values.items() if name in _ANALYTES}
    if not analytes:
        return None
    sample = state.samples.pop(reading.time, {}) | analytes
    ions = major_ions(sample)
    whole = ions >= major_ions(state.measured).intersection(model.spec.ions)
    _remember(state.samples, reading.time, sample)
    if len(ions) < MIN_IONS:
        return None
    lacking = [ion for ion in model.spec.ions if ion not in ions]
    note = f"the sample lacks {', '.join(lacking)}" if lacking else ""
    return SourceJob(Signals(reading.station, reading.time, {}, note), whole, model, sample)


def _remember(
    samples: dict[float, dict[str, Value]], time: float, sample: dict[str, Value]
) -> None:
    """A sonde's stream of EC and pH must not push out a lab sample that is still arriving."""
    samples[time] = sample
    if len(samples) > KEEP_SAMPLES:
        oldest = next(iter(samples))
        if not major_ions(sample):
            oldest = next(time for time, kept in samples.items() if not major_ions(kept))
        del samples[oldest]


def identify(jobs: list[SourceJob]) -> None:
    by_model = defaultdict(list)
    for job in jobs:
        by_model[job.model].append(job)
    for model, batch in by_model.items():
        answers = model.identify([job.sample for job in batch])
        rows = zip(batch, answers.probabilities.tolist(), answers.unknown.tolist(), strict=True)
        for job, probabilities, unknown in rows:
            values = (*probabilities, float(unknown))
            job.signals.values = dict(zip(model.signals, values, strict=True))
