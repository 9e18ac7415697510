"""All that the engine is ever told. `received` is the wall clock, which it cannot read itself."""

from typing import Literal, TypeAlias

from msgspec import Struct

from minewater.core.events import Level
from minewater.core.readings import Reading, Rejected


class Start(Struct, tag="start"):
    """The daemon began to listen, perhaps with a changed site file."""

    received: float
    retire: bool = True  # whether to drop the alarms of rules and stations that the file lacks


class Tick(Struct, tag="tick"):
    """Time has passed."""

    received: float


class ClockStep(Struct, tag="clock-step"):
    """The wall clock has been set forward, or with `by_s` below zero, back."""

    received: float
    by_s: float


class HistoryEnd(Struct, tag="history-end"):
    """`send --history` has finished, so what still stands is news."""

    received: float


class Health(Struct, tag="health"):
    """The daemon found a fault of its own, or with `fault` empty, that it has gone."""

    received: float
    rule: str
    fault: str
    news: bool = False  # it must be heard even if the alarm already stands


class AcceptNormal(Struct, tag="accept-normal"):
    """An operator's word that what a rule compares with the usual is, as it now stands, usual."""

    received: float
    station: str
    by: str
    rule: str = "intrusion"


Verb: TypeAlias = Literal[
    "acknowledge", "reset", "shelve", "unshelve", "maintenance", "end-maintenance", "observe"
]


class Command(Struct, tag="command", omit_defaults=True):
    """An operator's step in an alarm's life."""

    received: float
    station: str
    verb: Verb
    by: str
    rule: str = ""
    note: str = ""
    until: float = 0.0  # the end of a shelf or of maintenance
    level: Level | None = None  # of an observation, or the worst that maintenance covers
    id: str = ""  # of the step that the operator was looking at, or the sender's for an observation


StationInput: TypeAlias = Reading | Rejected | AcceptNormal | Command
Input: TypeAlias = StationInput | Start | Tick | ClockStep | HistoryEnd | Health
