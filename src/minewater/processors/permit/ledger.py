"""What the engine remembers of one limit at one station. This is a stored format.

The newest samples are kept whole, so that a lab can complete or amend them. Older ones are folded
into days, so a logger's series takes no more room than a lab's.
"""

from collections.abc import Mapping

from msgspec import Struct

from minewater.core.quantities import Value
from minewater.core.times import LONG_AGO
from minewater.processors.permit.calendar import month_of
from minewater.processors.permit.results import Tally

KEEP_SAMPLES = 120

Values = dict[str, Value]


class Moment(Struct, array_like=True, gc=False):
    """The samples of one time. There are several if they have ids, as a field duplicate does."""

    samples: dict[str, Values] = {}
    tally: Tally = Tally()  # as its month holds it
    exceeds: tuple[str, ...] = ()  # "maximum" or "minimum"

    def merge(self, sample_id: str, values: Mapping[str, Value]) -> None:
        """As in the record, a value with no id replaces all of its time, and any replaces it."""
        for other, own in self.samples.items():
            for name in values if not (other and sample_id) else ():
                own.pop(name, None)
        self.samples.setdefault(sample_id, {}).update(values)


class Day(Struct, array_like=True, gc=False):
    first: float
    last: float
    count: float = 0.0
    total: float = 0.0

    def holds(self, time: float) -> bool:
        return self.first <= time <= self.last

    def add(self, time: float, count: float, total: float) -> None:
        self.first, self.last = min(self.first, time), max(self.last, time)
        self.count, self.total = self.count + count, self.total + total


class Month(Struct, array_like=True, gc=False):
    tally: Tally = Tally()
    last: float = LONG_AGO  # the time of its newest result
    last_value: float = 0.0
    failed: bool = False


class Ledger(Struct, omit_defaults=True, gc=False):
    version: int = 0  # of the limit that judged these
    moments: dict[float, Moment] = {}
    spare: dict[float, Moment] = {}  # those with only what a formula reads, such as hardness
    folded: dict[int, Day] = {}
    forgotten_until: float = LONG_AGO  # earlier days have been dropped from `folded`
    months: dict[int, Month] = {}
    newest: float = LONG_AGO  # of the results that count
    step_s: float = 0.0  # from the one before that
    lag_s: float = 0.0  # how long it took to arrive
    exceeded_at: dict[str, float] = {}  # the last exceedance to arrive, by kind
    unjudged: tuple[float, float] | None = None  # the newest such result, and when the first came
    flows: dict[int, Day] = {}
    load_day: int = 0  # of the reading at which the year's load was last worked out
    failed_years: list[int] = []

    def is_folded(self, time: float, day: int) -> bool:
        """Whether a result of that time may have been counted already, and cannot be amended."""
        folded = time <= self.forgotten_until or (
            day in self.folded and self.folded[day].holds(time)
        )
        return folded and time not in self.moments

    def recount(self, month: int, time: float, tally: Tally) -> None:
        moment, own = self.moments[time], self.months.setdefault(month, Month())
        own.tally, moment.tally = own.tally.minus(moment.tally).plus(tally), tally
        if tally.results and time >= own.last:
            own.last, own.last_value = time, tally.mean

    def fold(self, time: float, day: int, keep_days: int) -> None:
        tally = self.moments.pop(time).tally
        self.folded.setdefault(day, Day(time, time)).add(time, tally.results, tally.total)
        if len(self.folded) > keep_days:
            self.forgotten_until = self.folded.pop(oldest := min(self.folded)).last
            self.months = {n: own for n, own in self.months.items() if n >= month_of(oldest)}

    def trim(self, keep_days: int) -> None:
        while len(self.flows) > keep_days:
            del self.flows[min(self.flows)]
        while len(self.spare) > KEEP_SAMPLES:
            del self.spare[next(iter(self.spare))]
