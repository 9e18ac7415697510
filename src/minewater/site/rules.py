"""Alarm rules and roles, as the site file states them."""

from typing import Annotated, Literal

from msgspec import Meta, field
from msgspec.structs import replace

from minewater.core.events import Level
from minewater.core.quantities import check_name
from minewater.core.series.kinds import LARGEST
from minewater.core.series.spellings import spelling
from minewater.site.settings import Duration, Table


class Role(Table):
    """Who answers for an alarm, and who is told next if they do not acknowledge it."""

    escalate_after: Duration | None = None
    escalate_to: str | None = None

    def __post_init__(self) -> None:
        if (self.escalate_after is None) != (self.escalate_to is None):
            raise ValueError("`escalate_after` and `escalate_to` go together: give both")
        if self.escalate_after and self.escalate_after.seconds < 1:
            raise ValueError("`escalate_after` must be at least 1s")


class Condition(Table, kw_only=True):
    """A signal, or its change or its ratio to a baseline, past a limit."""

    signal: str = ""
    station: str = ""  # whose signal it is, if not that of the station where the alarm stands
    rate_over: Duration | None = None
    baseline: Duration | None = None
    above: float | None = None
    below: float | None = None
    clear: float | None = None
    count: Annotated[int, Meta(ge=1)] | None = None
    of_last: Annotated[int, Meta(ge=1, le=1000)] | None = None
    clear_count: Annotated[int, Meta(ge=0)] = 0
    raise_for: Duration | None = field(name="for", default=None)
    clear_for: Duration | None = None
    shown_in: str | None = None  # the unit of its messages, which `limits.py` works out

    def __post_init__(self) -> None:
        if not self.signal:
            raise ValueError("add the missing key `signal`")
        self.signal = check_name(spelling(self.signal))
        if (self.above is None) == (self.below is None):
            raise ValueError("give exactly one of `above` and `below`")
        if not (abs(self.limit) <= LARGEST and abs(self.clear or 0) <= LARGEST):
            raise ValueError("`above`, `below` and `clear` must be finite numbers")
        if self.clear is not None and self.sign * self.clear > self.sign * self.limit:
            side = "below `above`" if self.sign > 0 else "above `below`"
            raise ValueError(f"`clear` must be at or {side}")
        if self.rate_over and self.baseline:
            raise ValueError("give only one of `rate_over` and `baseline`")
        if (span := self.rate_over or self.baseline) and span.seconds <= 0:
            raise ValueError("`rate_over` and `baseline` must be longer than zero")
        if self.rate_over and self.sign < 0 < self.limit:
            raise ValueError("a steady signal would raise this: write a fall as a negative `below`")
        if self.baseline and (self.limit <= 0 or self.sign * self.limit <= self.sign):
            raise ValueError("the limit is a ratio: `above` over 1, or `below` between 0 and 1")
        if self.count or self.of_last or self.clear_count:
            if not self.clear_count < (self.count or 0) <= (self.of_last or 0):
                raise ValueError("give `count` and `of_last`, with clear_count < count <= of_last")
            if self.clear is not None:
                raise ValueError("a rule with `count` clears by `clear_count`, and not by `clear`")

    @property
    def sign(self) -> int:
        """Multiplying by this turns a `below` rule into an `above` rule."""
        return -1 if self.above is None else 1

    @property
    def limit(self) -> float:
        return (self.below or 0.0) if self.above is None else self.above


class Rule(Condition, kw_only=True):
    """What an alarm is called, how bad it is, and who does what. With no condition, something
    other than a signal raises it: a person, silence, or the daemon."""

    id: str
    level: Level = "warning"
    action: str = ""
    role: str = ""
    latch: bool = False
    stations: list[str] | None = None
    all: list[Condition] = []
    any: list[Condition] = []
    clear_when: Literal["any", "all"] | None = None  # of its conditions have cleared
    observation: bool = False

    def __post_init__(self) -> None:
        check_name(self.id)
        if self.stations == []:
            raise ValueError("`stations` is empty: name some, or leave it out to mean all")
        if sum(map(bool, (self.signal, self.all, self.any, self.observation))) > 1:
            raise ValueError("give only one of `signal`, `all`, `any` and `observation`")
        if self.station:
            raise ValueError(
                "a rule takes `stations = [...]`: `station` goes inside `all` or `any`"
            )
        named = [condition.station for condition in self.all or self.any]
        if self.stations is None and named and all(named):
            self.stations = named[:1]
        if self.stations is None and self.any and any(named):
            raise ValueError(
                "a condition names a station, so say where the alarm stands: `stations`"
            )
        if self.clear_when and not self.all:
            raise ValueError("`clear_when` is for a rule with `all`")
        own = self.above, self.below, self.clear, self.rate_over, self.baseline, self.count
        if self.signal or (set(own) != {None} and not (self.all or self.any)):
            Condition.__post_init__(self)
        elif set(own) != {None} or self.of_last or self.clear_count:
            raise ValueError("with `all` or `any`, a limit goes inside each condition")

    @property
    def conditions(self) -> list[Condition]:
        """Those of `all` or `any` take the rule's `for` and `clear_for`, by default."""
        if self.signal:
            return [self]
        return [
            replace(
                c, raise_for=c.raise_for or self.raise_for, clear_for=c.clear_for or self.clear_for
            )
            for c in self.all or self.any
        ]

    @property
    def signals(self) -> list[str]:
        return [condition.signal for condition in self.conditions]
