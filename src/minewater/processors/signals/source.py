"""From chemistry readings to `source.*` signals."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from math import isnan

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from minewater.core.events import Doubt, Signals
from minewater.core.quantities import Value, is_about_intrusion
from minewater.core.readings import Reading, believed
from minewater.models.source.chemistry import ANALYTES, major_ions
from minewater.models.source.library import Mixing
from minewater.models.source.model import SourceModel
from minewater.processors.alarms.evidence import doubt_of_answer
from minewater.processors.signals import intrusion
from minewater.processors.signals.packing import Packed, with_failed
from minewater.processors.state import StationState

# Samples are kept so that later parts and amendments can merge with them. Those that lack some
# ions have their own room, where a sonde's stream of EC and pH cannot push them out.
KEEP_SAMPLES = 2
KEEP_UNFINISHED = 32
SAMPLES_TO_FORGET_AN_ION = 3

INTRUSION = "source.intrusion"

_ANALYTES = frozenset(ANALYTES)


class SourceJob(Struct, gc=False):
    signals: Signals  # filled in by `identify`
    sonde_only: bool  # has no ions, though the station does: too vague to show in their place
    model: SourceModel
    mine: str | None
    sample: dict[str, Value]
    mixing: Mixing | None  # during an intrusion
    doubt: Doubt | None


def take_in(
    state: StationState,
    reading: Reading,
    packed: Packed,
    doubts: Mapping[str, Doubt],
    model: SourceModel,
    mine: str | None,
) -> SourceJob | None:
    """Merge a reading into the sample of its time, and ask for an answer on what there is."""
    others, has_ions, lacking = _panel(packed[0], model)
    sample, time = reading.values.copy(), reading.time
    for name in others:
        del sample[name]
    if not sample:
        return None
    if earlier := state.samples.pop(time, None) or state.unfinished.pop(time, None):
        _, has_ions, lacking = _panel(tuple(sample := earlier | sample), model)
    # It is whole with every major ion that this station usually reports.
    whole = not lacking or _expected_ions(state, time).isdisjoint(lacking)

    unfinished = has_ions and lacking
    kept = state.unfinished if unfinished else state.samples
    # A later part of the sample must not make a failed value good.
    kept[time] = (
        {n: v for n, v in sample.items() if doubts.get(n) != "failed"} if doubts else sample
    )
    if len(kept) > (KEEP_UNFINISHED if unfinished else KEEP_SAMPLES):
        del kept[next(iter(kept))]

    if doubts:
        packed = with_failed(packed, [name for name in doubts if doubts[name] == "failed"])
    mixing, learning = intrusion.observe(state.water, believed(time, reading.received), packed)
    note = f"the sample lacks {', '.join(lacking)}" if lacking else ""
    if learning:
        note += "; " * bool(note) + "still learning the usual water"
    signals = Signals(reading.station, time, {}, note)
    plain = whole and not (doubts or earlier or any(packed[2]))
    doubt = None if plain else doubt_of_answer(sample, doubts, whole)
    return SourceJob(signals, not whole and not has_ions, model, mine, sample, mixing, doubt)


def scratch(state: StationState) -> StationState:
    """A copy of all that `take_in` changes, for a reading that must teach nothing."""
    samples, unfinished = state.samples.copy(), state.unfinished.copy()
    return replace(state, samples=samples, unfinished=unfinished, water=state.water.copy())


@lru_cache(maxsize=256)
def _panel(names: tuple[str, ...], model: SourceModel) -> tuple[list[str], bool, list[str]]:
    """Which names are no analytes, whether any is a major ion, and which of the model's are not."""
    ions = major_ions(names)
    others = [name for name in names if name not in _ANALYTES]
    return others, bool(ions), [ion for ion in model.spec.ions if ion not in ions]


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
        answers = model.identify([job.sample for job in batch], [job.mine for job in batch])
        flagged, mixing = [bool(flags) for flags in answers.flags], [j for j in batch if j.mixing]
        columns = answers.probabilities, answers.unknown, *answers.shares, flagged
        has_shares = np.isfinite(answers.shares.mean[:, 0]).tolist()
        table = np.column_stack([*columns, np.zeros(len(batch))]).tolist()
        rows = zip(
            batch, table, has_shares, answers.shares.identifiable(), answers.flags, strict=True
        )
        blank = dict.fromkeys(model.signals[: len(table[0])], 0.0)  # a copy needs no resizing
        for job, row, shared, identifiable, flags in rows:
            signals = job.signals
            signals.values = blank.copy()
            signals.values.update(zip(blank, row))  # noqa: B905 - a keyword would double its cost
            if not shared:
                signals.values = {
                    n: value for n, value in signals.values.items() if not isnan(value)
                }
            if flags or (shared and not identifiable):
                vague = "the shares are not identifiable" * (shared and not identifiable)
                signals.note = "; ".join(filter(None, [signals.note, *flags, vague]))
        intruders = model.intruders(
            [j.mixing for j in mixing if j.mixing], [j.mine for j in mixing]
        )
        for job, odds in zip(mixing, intruders.tolist(), strict=True):
            job.signals.values[INTRUSION] = 1.0
            job.signals.values |= zip(model.named("intruder"), odds, strict=True)


def for_rules(job: SourceJob, of_intruders: bool) -> tuple[dict[str, float], dict[str, Doubt]]:
    """The signals to judge, and the doubts about them.

    An intrusion is judged quantity by quantity, so a part of a sample can speak for it. Once it
    is over no source is intruding, which must clear a rule on one though no signal says so.
    A sonde beside a lab speaks for nothing else, or the two would raise and clear by turns.
    """
    values = job.signals.values
    if of_intruders and not job.mixing:
        values = values | job.model.no_intruder
    if job.doubt is None:
        return values, {}
    if job.sonde_only:
        values = {name: value for name, value in values.items() if is_about_intrusion(name)}
    by_quantity = job.doubt in ("partial", "failed")
    return values, {n: job.doubt for n in values if not (by_quantity and is_about_intrusion(n))}
