import errno
import tempfile
import tracemalloc
from random import Random

import numpy as np
import pytest

from minewater.core.batch import ROW, Batch, batch_of
from minewater.core.errors import UserError
from minewater.core.readings import Reading
from minewater.formats import by_time
from minewater.formats.by_time import ByTime

ORDERS = {
    "oldest first": lambda times, _: times,
    "newest first": lambda times, _: times[::-1],
    "a station after another": lambda times, _: times[::3] * 3,
    "shuffled": lambda times, random: random.sample(times, len(times)),
    "all at once": lambda times, _: [0] * len(times),
}


@pytest.mark.parametrize("order", ORDERS)
def test_it_agrees_with_a_stable_sort_in_memory(order, monkeypatch):
    for name, size in ("RUN_BYTES", 9000), ("PAGE_ROWS", 16), ("BATCH_ROWS", 32):
        monkeypatch.setattr(by_time, name, size)
    random = Random(1)
    times = ORDERS[order]([n // 5 - 50.0 for n in range(1500)], random)
    readings = [
        Reading(random.choice("abc"), time, {random.choice("xy"): random.choice([n, f"<{n}"])})
        for n, time in enumerate(times)
    ]
    readings[7].sample_id, readings[8].forecast = "L-1", True
    with ByTime() as merged:
        for first in range(0, len(readings), 70):
            merged.add(batch_of(readings[first : first + 70]))
        batches = list(merged)
    assert [one for batch in batches for one in batch] == sorted(readings, key=lambda r: r.time)
    assert (merged.count, merged.last_time, merged.stations) == (1500, max(times), set("abc"))
    assert all(0 < len(batch) <= 64 for batch in batches)


def station_s_year(name):
    rows = np.zeros(35_040, ROW)
    rows["time"] = np.arange(len(rows)) * 900
    return Batch([name], [("flow_m3s", "EC")], (), rows, np.ones(2 * len(rows)))


def test_memory_does_not_grow_with_the_files():
    def peak_bytes(stations):
        tracemalloc.start()
        try:
            with ByTime() as merged:
                for number in range(stations):
                    merged.add(station_s_year(str(number)))
                assert sum(map(len, merged)) == 35_040 * stations
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak_bytes(48) < 1.3 * peak_bytes(12)


def test_a_full_temporary_folder_is_explained(monkeypatch):
    def write(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "write", write)
    with ByTime() as merged, pytest.raises(UserError, match=r"No space left.*TMPDIR"):
        merged.add(station_s_year("a"))
        list(merged)
