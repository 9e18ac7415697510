"""All that the engine remembers about a station.

This is a stored format: add fields with defaults, and rename or remove none without a migration.
"""

from collections.abc import Iterable
from enum import Enum, auto
from itertools import repeat
from math import isnan
from typing import Annotated, Any, TypeAlias

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from minewater.core.events import Alarm, Cause, Doubt, Level, Signals
from minewater.core.quantities import Value
from minewater.core.times import LONG_AGO, NEVER
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.weather import WeatherRecord
from minewater.processors.alarms.sightings import Sightings
from minewater.processors.alarms.spans import Spans
from minewater.processors.permit.ledger import Ledger
from minewater.processors.signals.storage.pond import Pond
from minewater.processors.tracks import CADENCE, Records, Tracks, by_name


class WallClock(Enum):
    """How a time follows when the wall clock is set. `clock_step.py` finds each by its type."""

    SINCE, DUE, NOT_AHEAD = auto(), auto(), auto()


Since: TypeAlias = Annotated[float, WallClock.SINCE]
Due: TypeAlias = Annotated[float, WallClock.DUE]
NotAhead: TypeAlias = Annotated[float, WallClock.NOT_AHEAD]


class Streak(Struct, frozen=True, array_like=True):
    """Late breaches that have come one after another, with no late safe value among them."""

    first: float
    last: float
    count: int
    received: float
    alarmed: float | None = None  # the worst value, once they have had an alarm


class Watch(Struct, omit_defaults=True, gc=False):
    """One condition's progress. Times are event times, except `raise_due`."""

    signal: str
    shape: str = ""  # what it compares, if not the value itself
    station: str = ""  # whose signal it is, if the condition names one
    newest: float | None = None
    breach_since: float | None = None
    breach_value: Value | None = None
    raise_due: Due | None = None  # if nothing contradicts the breach
    raised_at: float | None = None
    calm_since: float | None = None
    calm_readings: int = 0
    late_breach: tuple[float, float] | None = None  # the first and last of a late run
    safe_spans: Spans = ()  # when it is known to have been safe
    episodes: Spans = ()  # past alarms, from first breach to clear
    witness: tuple[float, Value, Value | None] | None = None  # a breach's time, value and figure
    past: Spans = ()  # times and values, for a rate or a baseline
    late_past: Spans = ()
    hits: Spans = ()  # times, and 1 for a breach, for a count
    late_hits: Spans = ()
    version: int = 0  # of the condition that last judged it
    doubt: Doubt | None = None  # about the witness
    breached_at: float | None = None  # only a value as new as this can end the breach
    withdrawn: bool = False  # that breach has been amended, so a person may reset its alarm
    raised_late: bool = False  # only late values hold it, and `episodes` has their times
    accepted_until: float = LONG_AGO  # an operator called the values before this normal
    usual: float | None = None  # the latest sound value, from which a baseline can start again
    read_as: str = ""  # the fraction that it last judged
    has_better_fraction: bool = False  # than the one that says least
    streak: Streak | None = None
    late_spans: Spans = ()  # late breaches of a condition of an `all` rule
    seen: Sightings = ()  # the values of its episodes
    seen_from: float = LONG_AGO  # earlier episodes are of a release that kept none
    seen_ahead: Sightings = ()  # values that were stamped ahead of their arrival
    on_time_since: float | None = None  # by the wall clock, of those values when they came again
    stands_for: Cause | None = None  # the figure behind a signal that is only 1 or 0
    renewed_at: float = LONG_AGO  # when a remark last called people again

    @property
    def kind(self) -> tuple[str, str, str]:
        return self.signal, self.shape, self.station


class Lag(Struct, frozen=True, array_like=True):
    """The first of a quantity's late values in their latest delivery."""

    time: float
    received: float
    paced: int  # deliveries in a row that came as far apart as they were stamped


class Wait(Struct, frozen=True, array_like=True):
    """A formula has some of its inputs' values for a time, and the others usually follow."""

    time: float
    due: Due
    marks: int


class Fault(Struct, frozen=True, omit_defaults=True):
    """A quantity that has failed. It is kept for a while after it is mended."""

    reason: str = ""  # empty once mended
    since: float = 0.0
    last: float = 0.0
    hold_s: float = 0.0  # how long after `last` it must be sound
    past: Spans = ()
    calm: bool = False  # it has been sound since `last`


class Refusal(Struct, frozen=True, omit_defaults=True):
    """A quantity's values that have been rejected in a row."""

    count: int
    at: Since
    reason: str
    due: Due = NEVER  # when it is an alarm, however few they are
    told_at: NotAhead | None = None
    time: float = LONG_AGO  # the newest stamp among them, if any was known


class Lapse(Struct, frozen=True):
    """When a flow station's weather or forecast runs out, unless more comes."""

    due: float
    reason: str
    of_forecast: bool
    overdue: bool = False  # it was already, and `due` only leaves time for more to arrive


class Deadline(Struct, frozen=True):
    """A permit's signal that becomes 1 at that time, unless a result comes first."""

    due: float
    message: str
    cause: Cause | None = None


class Handling(Struct, omit_defaults=True, frozen=True):
    """What people have done about a standing alarm."""

    told_at: Since | None = None  # when its present role was told
    acknowledged_by: str = ""
    acknowledged_at: float | None = None
    acknowledged_note: str = ""
    news_id: str = ""  # of the step at which it last recurred or worsened
    call_id: str = ""  # of the step that last called someone to it
    untold: bool = False  # the news is later than that call


class Shelf(Struct, frozen=True):
    until: Due
    level: Level  # the worst that it covers
    by: str
    note: str


class StationState(Struct, omit_defaults=True):
    """Only the engine changes one, and only its own copy."""

    tracks: Tracks = field(default_factory=Tracks)

    # Written by the stages.
    weather: WeatherRecord | None = None
    gauge: GaugeRecord | None = None
    pond: Pond | None = None
    units: dict[str, str] = {}  # of the quantities outside the registry
    sample: tuple[float, str] = (LONG_AGO, "")  # the time and id of the newest lab sample
    lags: dict[str, Lag] = {}  # of quantities whose latest values to arrive were late
    ledgers: dict[str, Ledger] = {}  # by the name of a permit limit
    formulas: tuple[str, ...] = ()  # their names, so that one that is removed is not awaited
    trails: dict[str, bytearray] = {}  # of what its formulas read: see `trails.py`
    waits: dict[str, Wait] = {}  # by formula

    # Written while rules are applied.
    answers: dict[str, Signals] = {}  # the flow model's newest: see `answers.py`
    watched_since: float | None = None  # on Kafka this also tells one state from another
    silent: tuple[str, ...] = ()
    silence_told_at: Since | None = None  # when that last grew
    watches: dict[str, Watch] = {}  # their `newest` may be behind: see `uneventful.py`
    awaited_since: dict[str, Since] = {}  # by rule and signal, for those that have never met
    standing: dict[str, Alarm] = {}  # this and the next four go by `Alarm.key`
    handling: dict[str, Handling] = {}
    unacknowledged: dict[str, Alarm] = {}  # the clears of alarms that nobody acknowledged
    shelves: dict[str, Shelf] = {}  # that of `maintenance` covers all but observations
    held: list[str] = []  # standing alarms, from history or shelved, of which nobody has been told
    held_until: Due = NEVER
    faults: dict[str, Fault] = {}
    fault_step_at: float = LONG_AGO  # the time of the last step of `sensor-fault`
    refusals: dict[str, Refusal] = {}  # by quantity, and under "" for readings as a whole
    lapse: Lapse | None = None
    lapsed: bool = False
    deadlines: dict[str, Deadline] = {}  # by `Alarm.key`
    # History that is older than the live values has its own watches, and its own open alarms.
    backfill_watches: dict[str, Watch] = {}
    backfill_alarms: dict[str, Alarm] = {}
    wake_at: float = NEVER  # a tick after this may have something to do
    timers_at: float = NEVER  # the same, leaving out silence
    attended: bool = True  # the rules must see even its uneventful readings

    @property
    def measured(self) -> dict[str, tuple[float, Value]]:
        """Each quantity's latest time and value."""
        return by_name(self.tracks.names, self.tracks.latest)

    @property
    def signals(self) -> dict[str, tuple[float, float]]:
        signals: dict[str, Any] = by_name(self.tracks.signal_names, self.tracks.signals)
        for _, answer in sorted(self.answers.items()):  # a verdict lies over its model's answer
            signals |= {name: (answer.time, value) for name, value in answer.values.items()}
        return signals

    @property
    def notes(self) -> dict[str, str]:
        notes = {part: answer.note for part, answer in self.answers.items()}
        notes = {"source": self.tracks.source_note, **notes, "change": self.tracks.change_note}
        notes["storage"] = self.tracks.storage_note
        return {part: note for part, note in notes.items() if note}

    @property
    def cadence(self) -> Records:
        """The station's own record of CADENCE, to read."""
        return (self.tracks.table("cadence", CADENCE) if self.tracks.cadence else CADENCE)[0]

    @property
    def heard_at(self) -> float | None:
        return None if isnan(time := float(self.cadence["heard_at"])) else time

    def summary(self) -> "StationState":
        """All that people are shown, without what the detectors and models have learned."""
        learned = dict.fromkeys(
            ("pace", "change", "samples", "tracers", "water", "surge", "storage", "storage_trends"),
            bytearray(),
        )
        tracks = replace(self.tracks, cadence=self.tracks.cadence[: CADENCE.itemsize], **learned)
        pond = self.pond and replace(self.pond, traces={})
        return replace(
            self, tracks=tracks, weather=None, gauge=None, pond=pond, ledgers={}, trails={}
        )


encode_state = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(StationState).decode
_UNHEARD = StationState()


def copy_of(state: StationState) -> StationState:
    return _decode(encode_state(state))


class States(dict[str, StationState]):
    """Gives copies that a batch may change, so that a failed batch changes nothing."""

    def __init__(self, before: dict[str, StationState]) -> None:
        self._before = before
        self.changed: dict[str, StationState] = {}

    def __missing__(self, station: str) -> StationState:
        self[station] = self.changed[station] = copy_of(self.look(station))
        return self[station]

    def set_gauge(self, station: str, gauge: GaugeRecord) -> None:
        """Each gauging changes this and nothing else, so the rest is not copied."""
        state = self.changed[station] = self.get(station) or replace(self.look(station))
        state.gauge = gauge

    def look(self, station: str) -> StationState:
        """One station as it now is, for reading only."""
        return self.changed.get(station) or self._before.get(station, _UNHEARD)

    def look_up(self, stations: list[str]) -> list[StationState]:
        return list(
            map(self.changed.get, stations, map(self._before.get, stations, repeat(_UNHEARD)))
        )

    def peek(self) -> dict[str, StationState]:
        """Every station as it now is, for reading only."""
        return self._before | self.changed

    def put_back(self, stations: list[str], tracks: Iterable[Tracks], wake_at: list[float]) -> None:
        """A frame is done with them."""
        states = list(map(replace, self.look_up(stations)))
        for state, own, due in zip(states, tracks, wake_at, strict=True):
            state.tracks, state.wake_at = own, due
        self.changed.update(zip(stations, states, strict=True))
