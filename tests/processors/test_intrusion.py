from random import Random

import pytest

from minewater.core.inputs import AcceptNormal
from minewater.demo import simulator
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
