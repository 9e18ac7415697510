"""Sorts more readings than memory holds: an external merge sort by time, which is stable."""

import tempfile
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from minewater.core import packing
from minewater.core.batch import Batch, join
from minewater.core.errors import UserError
from minewater.core.issued import known_at
from minewater.core.readings import Reading
from minewater.core.times import NEVER

RUN_BYTES = 8 * 2**20  # sorted at once
PAGE_ROWS = 1024  # while merging, memory holds about one page of each run
BATCH_ROWS = 8192


class _Page(NamedTuple):
    first_time: float
    position: int  # in the temporary file, so it is also the order of arrival
    size: int


class ByTime:
    """Add batches, and then iterate. Readings of one time keep the order in which they came.

    A forecast that says when it was issued goes by that time.
    """

    def __init__(self) -> None:
        self.count = 0
        self.stations: set[str] = set()
        self.last_time = -NEVER
        self._run: list[Batch[Reading]] = []
        self._run_bytes = 0
        self._pages: list[_Page] = []
        self._file = tempfile.SpooledTemporaryFile(RUN_BYTES)  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, batch: Batch[Reading]) -> None:
        self.count += len(batch)
        self.stations.update(batch.stations)
        self.last_time = float(batch.rows["time"].max(initial=self.last_time))
        self._run.append(batch)
        self._run_bytes += batch.rows.nbytes + batch.values.nbytes + 500 * len(batch.extras)
        if self._run_bytes >= RUN_BYTES:
            self._write_run()

    def _write_run(self) -> None:
        run, self._run, self._run_bytes = join(self._run), [], 0
        order = np.argsort(known_at(run), kind="stable")
        try:
            for first in range(0, len(order), PAGE_ROWS):
                page, position = run.take(order[first : first + PAGE_ROWS]), self._file.tell()
                size = self._file.write(packing.encode(page))
                self._pages.append(_Page(float(known_at(page)[0]), position, size))
            self._file.flush()
        except OSError as error:
            raise UserError(
                f"cannot sort the readings in {tempfile.gettempdir()} ({error.strerror}): "
                "set TMPDIR to a folder with room for twice the files"
            ) from None

    def __iter__(self) -> Iterator[Batch[Reading]]:
        self._write_run()
        pages = sorted(self._pages, reverse=True)
        held: Batch[Reading] = Batch()
        positions = np.empty(0, np.int64)  # of each held row's page
        while pages:
            count = min(max(BATCH_ROWS, len(held)) // PAGE_ROWS, len(pages))
            due = [pages.pop() for _ in range(count)]
            parts = list(map(self._read, due))
            held = join([held, *parts])
            arrived = np.repeat([page.position for page in due], list(map(len, parts)))
            positions, times = np.append(positions, arrived), known_at(held)
            order = np.lexsort((positions, times))
            ready = np.count_nonzero(times < (pages[-1].first_time if pages else NEVER))
            for rows in np.array_split(order[:ready], ready // (2 * BATCH_ROWS) + 1):
                if len(rows):
                    yield held.take(rows)
            held, positions = held.take(order[ready:]), positions[order[ready:]]

    def _read(self, page: _Page) -> Batch[Reading]:
        self._file.seek(page.position)
        return packing.decode(self._file.read(page.size))
