"""What a weather station's forecasts said, and how far ahead, so that their errors can be learned.

A forecast's lead is in calendar days: 0 for the day on which it was issued.
"""

import numpy as np
from msgspec import Struct

from minewater.core.readings import ENSEMBLE_OF, Reading
from minewater.models.stored import Floats

LOGGED_LEADS = 8
LOGGED_DAYS = 365
_UNSAID = np.full((LOGGED_LEADS, 2), np.nan, "<f4").tobytes()


class Issue(Struct, omit_defaults=True):
    """Of the forecast that stands for a day."""

    lead: int
    issued: float | None = None
    members: dict[str, list[float]] = {}


class ForecastLog(Struct, omit_defaults=True):
    standing: dict[int, Issue] = {}
    said: dict[int, bytes] = {}  # a stored format: lead, (°C, mm)

    def is_outdated(self, day: int, reading: Reading) -> bool:
        newest = self.standing[day].issued if day in self.standing else None
        return newest is not None and reading.issued is not None and reading.issued < newest

    def stand(self, day: int, lead: int, reading: Reading) -> None:
        """Members last until the value that they belong to is forecast anew."""
        old = self.standing[day].members if day in self.standing else {}
        kept = {n: old[n] for n in old if reading.whole_day and n not in reading.values}
        self.standing[day] = Issue(max(lead, 0), reading.issued, kept | (reading.ensemble or {}))

    def note(self, day: int, lead: int, weather: tuple[float, float]) -> None:
        if 0 <= lead < LOGGED_LEADS:
            said = np.frombuffer(self.said.get(day, _UNSAID), "<f4").reshape(-1, 2).copy()
            said[lead] = weather
            self.said[day] = said.tobytes()

    def forget(self, before_day: int) -> None:
        for day in [day for day in self.said if day < before_day]:
            del self.said[day]

    def series(self, first: int, last: int) -> Floats:
        """Day, lead, (°C, mm), with NaN where nothing was forecast."""
        said = b"".join([self.said.get(day, _UNSAID) for day in range(first, last + 1)])
        return np.frombuffer(said, "<f4").reshape(-1, LOGGED_LEADS, 2).astype(np.float64)

    def members(self, day: int) -> list[list[float] | None]:
        """Of temperature, and of rain."""
        return [
            self.standing[day].members.get(n) if day in self.standing else None for n in ENSEMBLE_OF
        ]
