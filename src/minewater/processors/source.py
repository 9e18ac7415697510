"""From chemistry readings to `source.*` signals."""

from collections import defaultdict
from typing import NamedTuple

from minewater.events import Signals
from minewater.models.source.chemistry import ANALYTES, MIN_IONS, major_ions
from minewater.models.source.model import SourceModel
from minewater.processors.state import StationState
from minewater.quantities import Value
from minewater.readings import Reading

# Samples are kept so that later parts and amendments can merge with them. Those that lack some
# ions have their own room, where a sonde's stream of EC and pH cannot push them out.
KEEP_SAMPLES = 2
KEEP_UNFINISHED = 32
SAMPLES_TO_FORGET_AN_ION = 3

_ANALYTES = frozenset(ANALYTES)


class SourceJob(NamedTuple):
    signals: Signals  # filled in by `identify`
    whole: bool  # has every major ion that this station usually reports
    model: SourceModel
    sample: dict[str, Value]


def take_in(state: StationState, reading: Reading, model: SourceModel) -> SourceJob | None:
    """Merge a reading into the sample of its time, and ask for an answer if one can be had."""
    analytes = {name: value for name, value in reading.values.items() if name in _ANALYTES}
    if not analytes:
        return None
    earlier = state.samples.pop(reading.time, None) or state.unfinished.pop(reading.time, {})
    sample = earlier | analytes
    ions = major_ions(sample)
    lacking = [ion for ion in model.spec.ions if ion not in ions]
    whole = not lacking or _expected_ions(state, reading.time).isdisjoint(lacking)

    unfinished = ions and lacking
    kept = state.unfinished if unfinished else state.samples
    kept[reading.time] = sample
    if len(kept) > (KEEP_UNFINISHED if unfinished else KEEP_SAMPLES):
        del kept[next(iter(kept))]

    if len(ions) < MIN_IONS:
        return None
    note = f"the sample lacks {', '.join(lacking)}" if lacking else ""
    return SourceJob(Signals(reading.station, reading.time, {}, note), whole, model, sample)


def _expected_ions(state: StationState, time: float) -> set[str]:
    """Those reported lately. If a lab drops an ion for good, alarms must still be able to clear."""
    return major_ions(
        [
            name
            for name, (last, _) in state.measured.items()
            if name in _ANALYTES
            and sum(last < taken < time for taken in state.unfinished) < SAMPLES_TO_FORGET_AN_ION
        ]
    )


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
