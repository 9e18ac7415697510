import re
import zoneinfo
from bisect import bisect_right
from datetime import UTC
from importlib.resources import files
from pathlib import Path

import pytest

import minewater
from minewater.core.times import format_time, local_time, parse_time, parse_zone, zone_offsets


@pytest.mark.parametrize(
    "text",
    ["1800-01-01T00:00:00+00:00", "1965-07-01T12:00:00+00:00", "1969-12-31T23:59:59.500000+00:00"],
)
def test_a_time_before_1970_is_written_as_it_was_read(text):
    assert format_time(parse_time(text, UTC)[0], UTC) == text


def test_no_module_converts_a_time_by_a_call_that_fails_on_windows_before_1970():
    call = re.compile(r"\.(\w*fromtimestamp|localtime|mktime|ctime)\(|\.astimezone\(\)")
    sources = Path(minewater.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if call.search(path.read_text("utf-8"))] == []


def test_zone_rules_are_the_packages_and_not_the_systems(tmp_path):
    (tmp_path / "America").mkdir()
    (tmp_path / "America/Edmonton").write_bytes((files("tzdata") / "zoneinfo/UTC").read_bytes())
    zoneinfo.reset_tzpath([tmp_path])
    zoneinfo.ZoneInfo.clear_cache()
    parse_zone.cache_clear()
    try:
        assert format_time(0, parse_zone("America/Edmonton")) == "1969-12-31T17:00:00-07:00"
    finally:
        zoneinfo.reset_tzpath()
        zoneinfo.ZoneInfo.clear_cache()


@pytest.mark.parametrize("name", ["localtime", "America", "../zones", "asia/shanghai", ""])
def test_a_name_that_only_some_systems_know_is_no_zone(name):
    with pytest.raises(ValueError, match="is not a time zone"):
        parse_zone(name)


@pytest.mark.parametrize("name", ["America/Edmonton", "America/Boa_Vista", "Asia/Gaza", "+05:45"])
def test_the_table_of_offsets_agrees_with_the_zone(name):
    zone = parse_zone(name)
    starts, offsets = zip(*zone_offsets(zone), strict=True)
    edges = [start + step for start in starts[1:] for step in (-1, 0)]
    for time_s in [*edges, *range(-(10**9), 3 * 10**9, 200_000)]:
        offset = local_time(time_s, zone).utcoffset()
        assert offsets[bisect_right(starts, time_s) - 1] == offset.total_seconds()
