"""The words and numbers that are written where there is no value."""

from collections.abc import Iterable

from minewater.core.quantities import NO_DATA_MARKS

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "null", "none", "nan", "missing", "nr", "ns", "nt", "未测"}
    | {"-", "--", "---", "----", "/", "\u2013", "\u2014"}
)


class NoData:
    """The usual marks, with those of one site or one maker."""

    def __init__(self, own: Iterable[str | float] = ()) -> None:
        self.words, self.numbers = set(MISSING), set(NO_DATA_MARKS)
        for mark in map(str, own):
            try:
                self.numbers.add(float(mark.replace(",", ".")))
            except ValueError:
                self.words.add(mark.strip().casefold())

    def __contains__(self, cell: object) -> bool:
        if isinstance(cell, str):
            return cell.casefold() in self.words
        return isinstance(cell, int | float) and cell in self.numbers
