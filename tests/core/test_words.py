# ruff: noqa: RUF001 - Chinese has its own punctuation
import re
from pathlib import Path
from typing import get_args

import pytest

import minewater
from minewater.core.events import Doubt
from minewater.core.series.display import display
from minewater.core.words import coded, say, series_name, worded
from minewater.core.words.catalogue import FIELD, tables
from minewater.core.words.messages import phrases, untranslated
from minewater.processors.alarms.wording import SWITCHES
from tests.support.timeline import SOURCE_SITE, Timeline, water

ENTRIES = [(code, own) for table in tables().values() for code, own in table.items()]
SOURCE = "".join(path.read_text("utf-8") for path in Path(minewater.__file__).parent.rglob("*.py"))
SAMPLES = {
    **dict.fromkeys(("words", "lead", "detail"), "readings have resumed"),
    "": "sump-3",
    "n": "-1,234.5",
    "series": "level_m",
    "span": "2.5h",
    "unit": "mg/L as N",
    "list": "EC up, pH down",
    "text": "己四; wet. See {here}",
}


def test_each_entry_has_its_chinese_with_the_same_figures():
    for code, (english, chinese) in ENTRIES:
        names = [{name for name, _ in FIELD.findall(text)} for text in (english, chinese)]
        assert names[0] == names[1], code
        has_words = re.search("[A-Za-z]{2}", FIELD.sub("", english))
        assert not has_words or re.search("[\u4e00-\u9fff]", chinese), code


@pytest.mark.parametrize("code", tables()["phrases"])
def test_a_phrase_is_read_back_whole_alone_and_among_others(code):
    figures = {n: SAMPLES[kind] for n, kind in FIELD.findall(tables()["phrases"][code].english)}
    message = say(code, **figures)
    assert [phrase.code for phrase in phrases(message)] == [code]
    assert [phrase.code for phrase in phrases(f"{say('arrived')}; {message}")] == ["arrived", code]
    assert not [*untranslated(message)]


def test_each_code_that_the_source_says_is_in_the_catalogue_and_each_phrase_is_said():
    said = set(re.findall(r"""\bsay\(\s*"([\w.-]+)"[,)]""", SOURCE))
    made = {f"doubt-{doubt}" for doubt in get_args(Doubt) if doubt != "partial"}
    made |= {f"{way}-{signal}" for way in ("on", "off") for signal in SWITCHES}
    made |= {"count-above", "count-below"}
    assert not (said | made) - {code for code, _ in ENTRIES}
    parts = {"number", "amount", "moves", "because", "part-fault"}  # of what others join
    unused = {code for code in tables()["phrases"] if not re.search(f"[\"']{code}[\"']", SOURCE)}
    assert unused - made - parts == set()


def test_signals_are_spoken_of_in_plain_words():
    site = Timeline(SOURCE_SITE)
    site.read(0, **water("goaf"))
    assert re.fullmatch(r"the likelihood of goaf water is [\d.]+%, above 50%", site.message("goaf"))
    assert re.fullmatch(
        r"水源为 goaf 的可能性为 [\d.]+%，高于限值 50%", worded(site.message("goaf"), "zh")
    )


def test_a_dead_sensor_is_named_in_chinese():
    site = Timeline("[stations.sump]")
    for minute in range(12):
        site.read(minute, EC=500 + minute, **({"level_m": minute} if minute < 5 else {}))
        site.tick(minute + 0.5)
    assert worded(site.message("silent"), "zh") == "水位已有 3 分钟没有新读数"
    assert coded(site.message("silent")) == [
        {"code": "no-value", "figures": {"name": "level_m", "span": "3m"}}
    ]


def test_a_persons_words_and_unknown_ones_stay_as_they_are():
    note = "readings have resumed; Pump 2 is 5 m. WARNING"
    assert worded(say("observed", by="Li", note=note), "zh") == f"Li 报告：{note}"
    assert worded("the fault has gone; Errno 28", "zh") == "故障已消除；Errno 28"
    assert series_name("constructor", "zh") == "constructor"


def test_an_earlier_releases_message_is_in_chinese_too():
    message = "source.probability.goaf is 0.566, above 0.5 (the sensor may have failed)"
    assert worded(message, "zh") == "水源为 goaf 的可能性为 0.566，高于限值 0.5（传感器可能有故障）"


@pytest.mark.parametrize("part", ["a, ", "a (", ": ", " is 1", "; ", ", above 1", "EC up, "])
def test_a_long_and_tangled_message_is_kept(part):
    message = part * (3900 // len(part))
    assert worded(message, "zh") and coded(message)


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("storage.hours_to_spill", "h"),
        ("storage.hours_to_spill_all_pumps", "h"),
        ("storage.release_within_h", "h"),
        ("storage.release_m3", "m³"),
        ("flow.outlook.p50.volume_m3", "m³"),
        ("storage.inflow_m3s", "m³/s"),
        ("own_m3_h", ""),
    ],
)
def test_a_signal_in_words_keeps_the_unit_that_its_name_held(name, unit):
    assert display(name).unit == unit


def test_an_alarm_on_the_time_to_a_spill_says_that_it_is_in_hours():
    site = Timeline(
        "[stations.sump.storage]\ncurve = [[0, 0], [4, 3200]]\nspill_level_m = 4\n"
        'pumps = {duty = "900 m3/h"}\n'
        '[[rules]]\nid = "soon"\nsignal = "storage.hours_to_spill"\nbelow = 8\n'
    )
    for step in range(3):
        site.read(12 * step, level_m=1 + step / 10, pumped_m3s=0.25)
    assert re.fullmatch(r"the time to a spill is 5\.\d+ h, below 8", site.message("soon"))
