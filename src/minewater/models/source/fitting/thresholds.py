"""What a rule on a source or a group would catch, and call wrongly, at each limit."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from minewater.models.report import Block, Table
from minewater.models.source.fitting.validation import HeldOut
from minewater.models.source.fitting.waters import Waters
from minewater.models.source.groups import members_of
from minewater.models.source.model import SourceSpec
from minewater.models.stored import Floats

THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def calls(
    probabilities: Floats, rivals: Floats, belongs: NDArray[np.bool_], members: list[int]
) -> list[dict[str, float]]:
    """As a rule judges: by the higher of the answers with the place and without."""
    value = np.fmax(probabilities[:, members].sum(axis=1), rivals[:, members].sum(axis=1))
    return [
        {
            "above": limit,
            "hits": int((value[belongs] > limit).sum()),
            "samples": int(belongs.sum()),
            "false_calls": int((value[~belongs] > limit).sum()),
            "others": int((~belongs).sum()),
        }
        for limit in THRESHOLDS
    ]


def alike(sources: Sequence[str]) -> dict[str, list[str]]:
    """Sources whose names end in the same word, such as two limestones."""
    endings = defaultdict(list)
    for source in sources:
        endings[re.split(r"[-_ ]", source)[-1].casefold()].append(source)
    return {word: own for word, own in endings.items() if 1 < len(own) < len(sources)}


def describe_thresholds(spec: SourceSpec, waters: Waters, held: HeldOut) -> list[Block]:
    def rows(signals: dict[str, list[int]]) -> list[tuple[object, ...]]:
        found: list[tuple[object, ...]] = []
        for name, members in signals.items():
            own = calls(held.probabilities, held.rivals, np.isin(waters.labels, members), members)
            for key, word, total in ("hits", "hits", "samples"), ("false_calls", "false", "others"):
                found.append((name, f"{word}, of {own[0][total]}", *(row[key] for row in own)))
        return found

    groups, limits = spec.groups or alike(spec.sources), [f">{n}" for n in THRESHOLDS]
    blocks: list[Block] = [
        "How many held-out samples would raise a rule at each limit. Hits are of that source or "
        "group, and false calls are of any other."
    ]
    if groups:
        listed = "; ".join(f"{name} is {', '.join(own)}" for name, own in groups.items())
        guessed = " These go by the sources' names. Give yours with --group or --site."
        blocks.append(f"Groups: {listed}.{guessed * (not spec.groups)}")
        blocks.append(Table(["Group", "Calls", *limits], rows(members_of(groups, spec.sources))))
    each = {source: [place] for place, source in enumerate(spec.sources)}
    return [*blocks, Table(["Source", "Calls", *limits], rows(each))]
