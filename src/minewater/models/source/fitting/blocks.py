"""What a report is made of."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from minewater.models.source.figures import Figure


class Table(NamedTuple):
    headers: Sequence[str]
    rows: Iterable[Sequence[object]]  # a float is a share, and is shown in percent with a bar


class Listing(NamedTuple):
    lines: Sequence[str]


Block: TypeAlias = str | Table | Listing | Figure


def formulas(letter: str, functions: Iterable[Iterable[float]], factors: Sequence[str]) -> Listing:
    return Listing(
        [
            f"{letter}{number} = "
            + " ".join(f"{value:+.3f}·[{name}]" for value, name in zip(terms, factors, strict=True))
            for number, terms in enumerate(functions, 1)
        ]
    )
