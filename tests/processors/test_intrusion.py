from datetime import date
from random import Random

import pytest

from benchmarks import detectors, intrusion_scores
from minewater.core.inputs import AcceptNormal
from minewater.core.readings import Reading
from minewater.core.times import DAY_S, HOUR_S
from minewater.demo import simulator
from minewater.formats.samples import read_samples
from tests.support.timeline import DAY, SOURCE_SITE, Timeline, seconds, water

INTRUDER_RULE = '[[rules]]\nid = "intruder"\nsignal = "source.intruder.limestone"\nabove = 0.5\n'


class Sump(Timeline):
    def __init__(self, every, quiet_readings):
        super().__init__(SOURCE_SITE + INTRUDER_RULE)
        self.every, self.minute, self.random = every, 0, Random(0)
        self.limestone(*[0] * quiet_readings)

    def limestone(self, *shares):
        for share in shares:
            self.minute += self.every
            mixed = simulator.water({"sandstone": 1 - share, "limestone": share}, self.random, 0.03)
            self.read(self.minute, **mixed)


def test_a_trickle_is_noticed_and_named_long_before_the_label_changes_and_clears_after():
    sump = Sump(every=30, quiet_readings=500)
    assert sump.alarms() == []
    sump.limestone(*(percent / 100 for percent in range(1, 8)))
    assert "intrusion" in sump.standing()
    sump.limestone(*(percent / 100 for percent in range(8, 30)))
    assert "intruder" in sump.standing()
    assert sump.signals()[-1].values["source.probability.sandstone"] > 0.5
    sump.limestone(*[0] * 20)
    assert sump.standing() <= {"unknown-water"}
    assert [state for state, _ in sump.alarms("intrusion")] == ["raised", "cleared"]
    assert "source.intruder.limestone" not in sump.states["sump"].signals


def test_one_wild_value_in_a_stream_is_no_intrusion_but_two_are():
    sump = Sump(every=10, quiet_readings=300)
    sump.limestone(0.6, *[0] * 12)
    assert sump.alarms("intrusion") == []
    sump.limestone(0.6, 0.6)
    assert "intrusion" in sump.standing()


def test_one_lab_sample_is_enough_and_a_sonde_cannot_end_it():
    sump = Sump(every=7 * DAY, quiet_readings=12)
    sump.limestone(0.25)
    for minute in range(1, 30):
        sump.read(sump.minute + minute, EC=1400, pH=8)
    assert "intrusion" in sump.standing()
    assert sump.states["sump"].signals["source.unknown"][0] == sump.signals()[12].time
    sump.limestone(0)
    assert "intrusion" not in sump.standing()


def test_conductivity_alone_is_enough():
    line, random = Timeline(SOURCE_SITE), Random(0)
    for step in range(330):
        level = 1400 * (1 + max(step - 300, 0) / 100) * random.gauss(1, 0.01)
        line.read(30 * step, EC=level, pH=random.gauss(8, 0.03))
    ((state, minute),) = line.alarms("intrusion")
    assert (state, 300 < minute / 30 < 320) == ("raised", True)
    assert "source.share.goaf" not in line.signals()[-1].values


def test_a_lasting_change_stands_until_an_operator_accepts_it_and_the_next_is_then_seen():
    sump = Sump(every=DAY, quiet_readings=40)
    sump.limestone(*[0.2] * 200)
    sump.apply(AcceptNormal(seconds(sump.minute), "sump", "Li"))
    assert sump.states["sump"].signals["source.intrusion"][1] == 0
    assert "Li accepted" in sump.notices[-1].message
    sump.limestone(*[0.2] * 20, 0.8)
    days = [(state, minute / DAY) for state, minute in sump.alarms("intrusion")]
    assert days == [("raised", 41), ("cleared", 240), ("raised", 261)]


@pytest.mark.parametrize(("every", "readings"), [(60, 24 * 60), (DAY, 365), (7 * DAY, 52)])
def test_a_slow_intrusion_is_not_absorbed(every, readings):
    sump = Sump(every, quiet_readings=max(28 * DAY // every, 20))
    sump.limestone(*(0.2 * step / readings for step in range(readings)))
    assert sump.alarms("intrusion")[-1][0] == "raised"


def test_a_sonde_that_starts_in_the_air_or_glitches_after_an_outage():
    line = Timeline(SOURCE_SITE)
    for hour, level in [
        *enumerate([1, 1] + [1000] * 100),
        (120, 1),
        *((h, 1000) for h in range(121, 150)),
    ]:
        line.read(60 * hour, EC=level)
    assert line.alarms("intrusion") == []
    for hour in (150, 151):
        line.read(60 * hour, EC=2000)
    assert line.alarms("intrusion") == [("raised", 60 * 151)]


@pytest.mark.parametrize("minutes_after", [0, 180, -DAY])
def test_an_amended_follow_up_or_late_lab_sample_raises(minutes_after):
    sump = Sump(every=7 * DAY, quiet_readings=20)
    changed = water("sandstone") | {"SO4": 250, "Ca": 60}
    sump.read(sump.minute + minutes_after, received=sump.minute + 200, **changed)
    assert "intrusion" in sump.standing()


def test_a_new_detection_limit_and_a_sonde_glitch_beside_the_lab_are_no_alarm():
    line = Timeline(SOURCE_SITE)
    for week, limit in enumerate(["<1"] * 20 + ["<20"]):
        line.read(week * 7 * DAY, **water("surface") | {"Cl": limit})
    before = line.standing()
    line.read(141 * DAY, EC=3)
    assert (line.alarms("intrusion"), line.standing()) == ([], before | {"sensor-fault"})


def test_a_sample_that_fails_screening_is_flagged_and_still_alarms():
    line = Timeline(SOURCE_SITE)
    line.read(0, **simulator.water({"goaf": 1}, Random(0), 0) | {"SO4": 2000})
    (signals,) = line.signals()
    assert (signals.values["source.flagged"], "charge balance" in signals.note) == (1, True)
    assert "goaf" in line.standing()


@pytest.mark.parametrize(
    ("gap_s", "clean", "ramp"), [(7 * DAY_S, 8, 52), (7 * DAY_S, 12, 12), (HOUR_S, 24, 480)]
)
def test_a_ramp_is_found_though_the_station_is_new(gap_s, clean, ramp):
    assert intrusion_scores.early_ramps(gap_s, clean, ramp, trials=5) == 5


def test_a_drift_of_many_years_is_not_absorbed():
    random, weeks = Random(0), range(52 * 12)
    shares = (0.2 * max(week - 52, 0) / len(weeks) for week in weeks)
    waters = (simulator.water({"sandstone": 1 - s, "limestone": s}, random, 0.03) for s in shares)
    found = detectors.intrusions(Reading("s", 7 * DAY_S * n, own) for n, own in enumerate(waters))
    assert found["away"][-1] and not found["away"][:52].any()


def test_a_station_says_how_far_it_has_learned():
    sump = Sump(every=7 * DAY, quiet_readings=10)
    assert "still learning the usual water: 50% done" in sump.states["sump"].notes["source"]
    sump.limestone(*[0] * 10)
    assert "learning" not in sump.states["sump"].notes.get("source", "")


@pytest.mark.parametrize("after_live", [False, True])
def test_history_counts_whether_it_is_loaded_before_or_after_the_first_live_sample(after_live):
    line, random = Timeline(SOURCE_SITE), Random(0)

    def sample(week, share, **options):
        mixed = simulator.water({"sandstone": 1 - share, "limestone": share}, random, 0.03)
        line.read(week * 7 * DAY, **mixed, **options)

    if after_live:
        sample(30, 0.3)
    for week in range(30):
        sample(week, 0, history=True, received=30 * 7 * DAY + 1)
    assert line.alarms("intrusion") == []
    sample(31, 0.3)
    assert "intrusion" in line.standing()
    assert "learning" not in line.states["sump"].notes.get("source", "")


def test_weaker_evidence_is_a_signal_and_calls_nobody_until_a_second_sample_confirms_it():
    sump = Sump(every=7 * DAY, quiet_readings=30)
    sump.limestone(0.08, 0, 0)
    shown = [signals.values.get("source.unusual") for signals in sump.signals()[-4:]]
    assert (shown, sump.alarms("intrusion")) == ([None, 1, 0, None], [])
    sump.limestone(0.12, 0.12)
    assert "intrusion" in sump.standing()


def test_an_intrusion_that_came_and_went_does_not_hide_the_next():
    sump = Sump(every=60, quiet_readings=300)
    for _ in range(3):
        sump.limestone(*[0.12] * 12, *[0] * 48)
    assert [state for state, _ in sump.alarms("intrusion")] == ["raised", "cleared"] * 3


@pytest.mark.parametrize("doubtful", [{"EC": 0}, {"EC": ">1500"}, {"EC": 200}, {"pH": 8}])
def test_a_dry_pegged_wild_or_absent_probe_ends_no_intrusion(doubtful):
    line, random = Timeline(SOURCE_SITE), Random(0)
    for hour in range(110):
        line.read(
            60 * hour, EC=random.gauss(1400 if hour < 100 else 2800, 10), pH=8 + hour % 2 / 50
        )
    for hour in range(110, 120):
        line.read(60 * hour, **doubtful)
    assert line.told("intrusion") == ["raised"]


def test_real_weekly_water_is_quiet_and_mixtures_laid_on_it_are_found(data):
    samples = read_samples(data / "chemistry" / "pingdingshan.csv")[0]
    stream, waters = intrusion_scores.hubbard_brook(data)["w6"], intrusion_scores.Waters(samples)
    scores = intrusion_scores.summed([intrusion_scores.trial("w6", stream, waters, 100)])
    assert scores["raises a year"] <= 1
    assert scores["found"] >= 0.7  # of 100; docs/intrusion.md has the figure for all
    assert intrusion_scores.first_raise_at_shaft_9(data) <= date(2019, 1, 28)
