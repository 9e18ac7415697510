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
        self._smallest = min(map(abs, self.numbers)) * 0.999

    def __contains__(self, cell: object) -> bool:
        if isinstance(cell, str):
            return cell.casefold() in self.words
        return isinstance(cell, int | float) and cell in self.numbers

    def in_payload(self, cell: object) -> bool:
        """There a missing value may also be null, NaN, or a mark as text or in 32 bits."""
        if not isinstance(cell, (float, int, str)) or type(cell) is bool:
            return cell is None
        try:
            number = float(cell)
        except (ValueError, OverflowError):
            return isinstance(cell, str) and cell.strip() in self
        if abs(number) < self._smallest:
            return False
        # A PLC's 32-bit float turns -999.9 into -999.9000244.
        rounded = number if number.is_integer() else float(f"{number:.7g}")
        return number != number or number in self.numbers or rounded in self.numbers
