from datetime import UTC

import pytest

from minewater.formats import table_readings, text
from minewater.formats.readings import read_readings
from minewater.site.hints import Hints


@pytest.fixture
def read(tmp_path):
    def read(content, saved_as="utf-8", name="sump.csv", zone=UTC, stations=None, **hints):
        (tmp_path / name).write_bytes(content.encode(saved_as))
        return read_readings(tmp_path / name, Hints(**hints), zone, stations)

    return read


@pytest.fixture
def values(read):
    return lambda content, **hints: [r.values for r in read(content, **hints).readings]


@pytest.fixture
def blocks(monkeypatch):
    """Makes a small file go the way of a large one."""

    def blocks(chars, bulk=False):
        monkeypatch.setattr(text, "BLOCK_CHARS", chars)
        monkeypatch.setattr(table_readings, "QUICK_FROM_CHARS", 0 if bulk else 2**30)

    return blocks
