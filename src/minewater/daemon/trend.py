"""Any period of one station's past, for the page.

A short period is read from the record. A long one is put together from blocks of a power of two
seconds, each the outline of its two halves. A block is kept until the record under it changes,
so that zooming and panning read little again.
"""

import math
import time
from collections.abc import Hashable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from minewater.core.times import DAY_S, HOUR_S
from minewater.daemon.migrations.database import has_old_journal
from minewater.daemon.outline import FLOW_SIGNALS, NO_POINTS, Line, Outline, merged, outline_of
from minewater.daemon.store.cells import microseconds
from minewater.daemon.store.history import ALL_TIMES, Reader
from minewater.daemon.store.schema import opened
from minewater.models.source.chemistry import factors_of
from minewater.models.source.figures import piper_points

BUCKETS = 256  # a period has from this many to twice as many
BLOCK_BUCKETS = 128
READ_CELLS = 300_000  # with more than this, a period or a block is cut up
KEPT_BYTES = 2**26
PATIENCE_S, FEWEST_READS = 0.4, 3  # after both, the page gets what there is and asks again
LONGEST_DAY_S = DAY_S + HOUR_S


class Period(NamedTuple):
    since: float
    until: float

    @property
    def length_s(self) -> float:
        return self.until - self.since

    @property
    def bucket_s(self) -> float:
        return float(2.0 ** math.floor(math.log2(self.length_s / BUCKETS)))

    @property
    def in_microseconds(self) -> tuple[int, int]:
        return int(microseconds(self.since)), int(microseconds(self.until))


class Blocks:
    """The outlines that were used last, each with the version of the record that it is of."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[Hashable, Outline, int]] = {}
        self._size_bytes = 0

    def get(self, key: Hashable, version: Hashable) -> Outline | None:
        if (kept := self._kept.pop(key, None)) and kept[0] == version:
            self._kept[key] = kept
            return kept[1]
        self._size_bytes -= kept[2] if kept else 0
        return None

    def put(self, key: Hashable, version: Hashable, outline: Outline) -> None:
        """After `get` has found none."""
        self._kept[key] = version, outline, (size_bytes := outline.size_bytes)
        self._size_bytes += size_bytes
        while self._size_bytes > KEPT_BYTES:
            self._size_bytes -= self._kept.pop(next(iter(self._kept)))[2]


class TrendReader:
    """It blocks, and serves one thread at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._blocks = Blocks()

    def read(
        self,
        station: str,
        period: Period | None,
        now: float,
        only: str | None = None,
        with_days: bool = False,
    ) -> dict[str, Any]:
        """With no period, the whole record. Until the answer is `complete`, ask again for more."""
        with opened(self._folder) as db, ExitStack() as stack:
            reader = Reader(self._folder, db, stack)
            request = Request(reader, station, only, self._blocks)
            # An older release's journal is soon compacted, and slow to search until then.
            if not (upgrading := has_old_journal(db)):
                reader.take_recent([station], *ALL_TIMES)
            period = period or _whole(reader.extent(station), now)
            outline, before = Outline(), Outline()
            if not upgrading:
                outline = request.outline(period)
                if with_days:  # a day's flow is stamped at its start
                    before = request.outline(Period(period.since - LONGEST_DAY_S, period.since))
        paths = piper_points(factors_of(outline.samples[:, 1:]))
        return {
            "since": period.since,
            "until": period.until,
            "bucket_s": period.bucket_s,
            "complete": request.complete and not upgrading,
            "upgrading": upgrading,
            "damaged": bool(reader.damaged),
            "series": _series(outline),
            "flow_days": _flow_days(before) + _flow_days(outline),
            "piper_paths": [part.round(4).tolist() for part in paths],
        }


class Request:
    """One reading of one station, and of one of its series if `only` names it."""

    def __init__(self, reader: Reader, station: str, only: str | None, blocks: Blocks) -> None:
        self._reader, self._station, self._only, self._blocks = reader, station, only, blocks
        self._deadline, self._reads = time.monotonic() + PATIENCE_S, 0
        self.complete = True

    def outline(self, period: Period) -> Outline:
        if self._reader.survey(self._station, *period.in_microseconds).cells <= READ_CELLS:
            return self._read(period, period.bucket_s)
        size_s = period.bucket_s * BLOCK_BUCKETS
        numbers = range(math.floor(period.since / size_s), math.ceil(period.until / size_s))
        blocks = self._each([Period(n * size_s, (n + 1) * size_s) for n in numbers])
        return merged((block.between(*period) for block in blocks), period.bucket_s)

    def _each(self, blocks: list[Period]) -> list[Outline]:
        """The newest is read first, as it matters most."""
        return [*map(self._block, reversed(blocks))][::-1]

    def _block(self, block: Period) -> Outline:
        cells, version = self._reader.survey(self._station, *block.in_microseconds)
        key, bucket_s = (self._station, self._only, block), block.length_s / BLOCK_BUCKETS
        if outline := self._blocks.get(key, version):
            return outline
        if self._reads >= FEWEST_READS and time.monotonic() > self._deadline:
            self.complete = False
            return Outline()
        if cells <= READ_CELLS or block.length_s <= 1:
            outline = self._read(block, bucket_s)
            self._reads += cells > 0
        else:
            middle = block.since + block.length_s / 2
            halves = [Period(block.since, middle), Period(middle, block.until)]
            outline = merged(self._each(halves), bucket_s)
        if self.complete and not self._reader.damaged:
            self._blocks.put(key, version, outline)
        return outline

    def _read(self, period: Period, bucket_s: float) -> Outline:
        series = [self._only] if self._only else None
        tables = self._reader.values([self._station], series, *period.in_microseconds)
        return merged((outline_of(table, bucket_s) for table in tables), bucket_s)


def _whole(extent: tuple[float, float] | None, now: float) -> Period:
    """A little wider than the record, but not so far as its weather forecasts reach."""
    first, last = extent or (now, now)
    last = max(first, min(last, now))
    margin_s = max((last - first) / 100, HOUR_S / 2)
    return Period(first - margin_s, last + margin_s)


def _series(outline: Outline) -> dict[str, dict[str, Any]]:
    """Guesses are shown only where there is no better answer that they would hide."""
    return {
        name: {column: values.tolist() for column, values in points._asdict().items()}
        | {"thinned": name in outline.thinned}
        for (name, guessed), points in outline.lines.items()
        if name not in FLOW_SIGNALS and not (guessed and Line(name) in outline.lines)
    }


def _flow_days(outline: Outline) -> list[list[float | None]]:
    """Each day's start, and then its FLOW_SIGNALS."""
    signals = [
        dict(zip(own.times.tolist(), own.values.tolist(), strict=True))
        for own in (outline.lines.get(Line(name), NO_POINTS) for name in FLOW_SIGNALS)
    ]
    return [[day, *(signal.get(day) for signal in signals)] for day in signals[0]]
