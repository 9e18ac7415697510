"""All that the engine remembers about a station.

This is a stored format: add fields with defaults, and rename or remove none without a migration.
"""

from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import asdict, replace

from minewater.core.events import Alarm, Doubt, Level, Signals
from minewater.core.quantities import Value
from minewater.core.times import LONG_AGO, NEVER
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.weather import WeatherRecord
from minewater.processors import renaming
from minewater.processors.alarms.sightings import Sightings
from minewater.processors.alarms.spans import Spans
from minewater.processors.signals import answers, intrusion
from minewater.processors.signals.sensors import Sensors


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
    newest: float | None = None
    breach_since: float | None = None
    breach_value: Value | None = None
    raise_due: float | None = None  # by the wall clock, if nothing contradicts the breach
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


class Lag(Struct, frozen=True, array_like=True):
    """The first of a quantity's late values in their latest delivery."""

    time: float
    received: float
    paced: int  # deliveries in a row that came as far apart as they were stamped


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
    at: float
    reason: str
    due: float = NEVER  # when it is an alarm, however few they are
    told_at: float | None = None
    time: float = LONG_AGO  # the newest stamp among them, if any was known


class Lapse(Struct, frozen=True):
    """When a flow station's weather or forecast runs out, unless more comes."""

    due: float
    reason: str
    of_forecast: bool
    overdue: bool = False  # it was already, and `due` only leaves time for more to arrive


class Cadence(Struct, omit_defaults=True, gc=False):
    """When a station has been heard. Only `newest` and its gaps are event times."""

    watched_since: float | None = None
    heard_at: float | None = None
    newest: float | None = None
    reading_gaps_s: tuple[float, ...] = ()
    delivery_gaps_s: tuple[float, ...] = ()
    restarted_at: float | None = None  # the first start since it was last heard


class Hearing(Struct, omit_defaults=True):
    """Which of a station's quantities have been heard when."""

    together: tuple[str, ...] = ()  # in every reading, so the station's cadence is theirs
    apart: dict[str, Cadence] = {}
    silent: tuple[str, ...] = ()
    told_at: float | None = None  # when that last grew
    stepped_s: float = 0.0  # how far the clock has been set since the station was first watched


class Handling(Struct, omit_defaults=True, frozen=True):
    """What people have done about a standing alarm."""

    told_at: float | None = None  # when its present role was told
    acknowledged_by: str = ""
    acknowledged_at: float | None = None
    news_id: str = ""  # of the step at which it last recurred or worsened
    call_id: str = ""  # of the step that last called someone to it
    untold: bool = False  # the news is later than that call


class Shelf(Struct, frozen=True):
    until: float
    level: Level  # the worst that it covers
    by: str
    note: str


class StationState(Struct, omit_defaults=True):
    # Written while readings are taken in.
    measured: dict[str, tuple[float, Value]] = {}
    samples: dict[float, dict[str, Value]] = {}
    unfinished: dict[float, dict[str, Value]] = {}
    water: bytearray = field(default_factory=bytearray)  # intrusion's tracks
    weather: WeatherRecord | None = None
    gauge: GaugeRecord | None = None
    sensors: Sensors = field(default_factory=Sensors)
    units: dict[str, str] = {}  # of the quantities outside the registry
    lags: dict[str, Lag] = {}  # of quantities whose latest values to arrive were late

    # Written while rules are applied.
    answers: dict[str, Signals] = {}  # the newest of each model: see `answers.py`
    cadence: Cadence = field(default_factory=Cadence)
    hearing: Hearing = field(default_factory=Hearing)
    watches: dict[str, Watch] = {}
    awaited_since: dict[str, float] = {}  # by rule and signal, for those that have never met
    standing: dict[str, Alarm] = {}  # this and the next four go by `Alarm.key`
    handling: dict[str, Handling] = {}
    unacknowledged: dict[str, Alarm] = {}  # the clears of alarms that nobody acknowledged
    shelves: dict[str, Shelf] = {}  # that of `maintenance` covers all but observations
    held: list[str] = []  # standing alarms, from history or shelved, of which nobody has been told
    held_until: float = NEVER
    faults: dict[str, Fault] = {}
    fault_step_at: float = LONG_AGO  # the time of the last step of `sensor-fault`
    refusals: dict[str, Refusal] = {}  # by quantity, and under "" for readings as a whole
    lapse: Lapse | None = None
    lapsed: bool = False
    # History that is older than the live values has its own watches, and its own open alarms.
    backfill_watches: dict[str, Watch] = {}
    backfill_alarms: dict[str, Alarm] = {}
    wake_at: float = NEVER  # a tick after this may have something to do

    standard_names: bool = False  # formats 1 and 2 knew few spellings

    # How earlier formats stored `refusals`, `water` and `answers`. Each is emptied as it is read.
    rejections: int = 0
    rejected_quantity: str = ""
    rejected_at: float = 0.0
    tracks: dict[str, list[Any]] | None = None
    flat_signals: dict[str, tuple[float, float]] | None = field(name="signals", default=None)
    flat_notes: dict[str, str] | None = field(name="notes", default=None)

    def __post_init__(self) -> None:
        if self.tracks:
            self.water, self.tracks = intrusion.from_format_1(self.tracks), None
        if self.flat_signals:
            self.answers = answers.from_format_1(self.flat_signals, self.flat_notes or {})
            self.flat_signals = self.flat_notes = None
        if self.rejections:
            alarm = self.standing.get("rejected")
            told_at = alarm.time if alarm else None
            refusal = Refusal(self.rejections, self.rejected_at, "", told_at=told_at)
            self.refusals = {self.rejected_quantity: refusal}
            self.rejections, self.rejected_quantity, self.rejected_at = 0, "", 0.0
        if not self.standard_names:
            self.standard_names = True
            if self.measured:
                renaming.of_state(self)

    @property
    def signals(self) -> dict[str, tuple[float, float]]:
        return answers.by_name(self.answers)

    @property
    def notes(self) -> dict[str, str]:
        return {part: answer.note for part, answer in self.answers.items() if answer.note}

    @property
    def watched_since(self) -> float | None:
        return self.cadence.watched_since

    def summary(self) -> "StationState":
        """All that people are shown, without what the detectors and models have learned."""
        sensors = replace(self.sensors, change_tracks=bytearray())
        learned: dict[str, Any] = {"water": bytearray(), "samples": {}, "unfinished": {}}
        return replace(self, sensors=sensors, weather=None, gauge=None, **learned)

    def copy(self) -> "StationState":
        """A copy of all that is changed in place. The innermost values are only ever replaced."""
        twin = replace(self)
        for name in _FLAT_COLLECTIONS:
            setattr(twin, name, getattr(self, name).copy())
        twin.watches = {key: replace(watch) for key, watch in self.watches.items()}
        twin.backfill_watches = {key: replace(w) for key, w in self.backfill_watches.items()}
        twin.cadence = replace(self.cadence)
        twin.hearing = replace(self.hearing)
        twin.hearing.apart = {name: replace(own) for name, own in self.hearing.apart.items()}
        twin.weather = self.weather and self.weather.copy()
        twin.sensors = self.sensors.copy()
        twin.gauge = self.gauge and self.gauge.copy()
        return twin


_FLAT_COLLECTIONS = [
    name
    for name, empty in asdict(StationState()).items()
    if isinstance(empty, dict | list | bytearray) and not name.endswith("watches")
]

encode_state = msgspec.msgpack.Encoder().encode


class States(dict[str, StationState]):
    """The states that a batch has touched. Each is a copy, so a failed batch changes nothing."""

    def __init__(self, before: dict[str, StationState]) -> None:
        self.before = before

    def __missing__(self, station: str) -> StationState:
        old = self.before.get(station)
        self[station] = old.copy() if old else StationState()
        return self[station]

    def look(self, station: str) -> StationState:
        """One station as it now is, for reading only."""
        return self.get(station) or self.before.get(station) or StationState()

    def peek(self) -> dict[str, StationState]:
        """Every station as it now is, for reading only."""
        return self.before | self
