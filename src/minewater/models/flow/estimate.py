"""What the daemon and `flow predict` ask of a flow model, whichever method fitted it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from minewater.core.words import say
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.weather import WeatherRecord
from minewater.models.flow.window import WINDOW_DAYS
from minewater.models.stored import Floats

AHEAD_DAYS = 7
DAY_SIGNALS = (
    "flow.predicted",
    "flow.low",
    "flow.high",
    "freshet",
    "flow.missing_days",
    "flow.gap",
)
UNEXPLAINED, HIGHEST, ONSET = "flow.unexplained", "flow.forecast.high", "flow.freshet_in_days"
AHEAD_SIGNALS = [
    (f"flow.forecast.{lead}d", f"flow.forecast.{lead}d.low", f"flow.forecast.{lead}d.high")
    for lead in range(1, AHEAD_DAYS + 1)
]
FORESEEN = "flow.forecast_days"  # how many of the days ahead have a weather forecast
# How far ahead the weather bears on each signal of the outlook.
LEAD_DAYS = {name: lead for lead, names in enumerate(AHEAD_SIGNALS, 1) for name in names}
LEAD_DAYS |= {HIGHEST: AHEAD_DAYS, ONSET: AHEAD_DAYS}
MOST_OUTLOOK_DAYS, PERCENTILES = 366, (10, 50, 90)
SEASON_DAYS_LEFT = "flow.outlook.days"
SEASON_SIGNALS = tuple(
    f"flow.outlook.p{share}.{name}" for name in ("volume_m3", "peak_m3s") for share in PERCENTILES
)


class Estimate(NamedTuple):
    """One day. What the record cannot support is None, and `note` says why."""

    flow_m3s: float | None
    low: float | None
    high: float | None
    freshet: bool | None
    missing_days: int
    gap: bool  # too much weather is missing to rely on the flow
    note: str


class Outlook(NamedTuple):
    """Of some days ahead, at each of the `PERCENTILES`."""

    volume_m3: list[float]
    peak_m3s: list[float]  # the highest daily mean

    def to_json(self) -> dict[str, dict[str, float]]:
        names = [f"p{share}" for share in PERCENTILES]
        return {key: dict(zip(names, own, strict=True)) for key, own in self._asdict().items()}


class Answer(NamedTuple):
    estimate: Estimate
    further: dict[str, float]  # signals
    traces_m3s: Floats | None = None  # trace, day: the flows that the week after it may bring
    for_track_record: Floats | None = None  # if it had a weather forecast: see `with_band`


class Predictor(Protocol):
    """A model at work on one weather station. It may keep its sums, but they change no answer."""

    def estimate(
        self, weather: WeatherRecord, gauge: GaugeRecord, days: Sequence[int], lead: int = 1
    ) -> list[Estimate]:
        """Days in order, each from its weather and from gaugings at least `lead` days older."""

    def answer(
        self, weather: WeatherRecord, gauge: GaugeRecord, days: Sequence[int]
    ) -> list[Answer]:
        """The same with a lead of 1, for the daemon. The last day is today, and looks ahead."""


def warming_up(missing_days: int) -> str:
    return say("flow-warming-up", days=WINDOW_DAYS - missing_days, needed=WINDOW_DAYS)


def lacking(missing_days: int, of_days: int = WINDOW_DAYS) -> str:
    return say("flow-lacking", days=missing_days, among=of_days)
