"""What became of each of a file's data rows."""

from collections import Counter
from dataclasses import dataclass, field

# Why a row is left out. Each follows a count, as in "3 with no value".
NO_VALUE = "with no value"
QUALITY_CONTROL = "as quality control or not water"
REMARK = "as a remark"
SUMMARY = "as a total or other summary"
OUTRANKED = "for an amended or preferred result"
REPEATED = "as a repeat"
NOT_REPORTABLE = "as not reportable"
UNUSED_ANALYTE = "for an analyte that is not used"


@dataclass
class Tally:
    """A row of which any value was kept counts as read."""

    read: int = 0
    rejected: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    of: str = "data row"  # a crosstab has several results to a row

    @property
    def total(self) -> int:
        return self.read + self.rejected + self.left_out.total()

    def add(self, other: "Tally") -> None:
        self.read += other.read
        self.rejected += other.rejected
        self.left_out += other.left_out
        self.of = other.of

    def __str__(self) -> str:
        reasons = ", ".join(f"{count} {why}" for why, count in self.left_out.most_common())
        rows = f"{self.total} {self.of}{'s' * (self.total != 1)}"
        left_out = f"{self.left_out.total()} left out{f' ({reasons})' if reasons else ''}"
        return f"{rows}: {self.read} read, {self.rejected} rejected, {left_out}"
