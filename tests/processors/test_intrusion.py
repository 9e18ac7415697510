from random import Random

from minewater.demo import simulator
from tests.support.timeline import DAY, SOURCE_SITE, Timeline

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


def test_a_lasting_change_becomes_the_usual_water_so_that_the_next_is_seen():
    sump = Sump(every=DAY, quiet_readings=40)
    sump.limestone(*[0.2] * 80, 0.8)
    assert [(state, minute / DAY) for state, minute in sump.alarms("intrusion")] == [
        ("raised", 41),
        ("cleared", 102),
        ("raised", 121),
    ]


def test_a_sample_that_fails_screening_is_flagged_and_still_alarms():
    line = Timeline(SOURCE_SITE)
    line.read(0, **simulator.water({"goaf": 1}, Random(0), 0) | {"SO4": 2000})
    (signals,) = line.signals()
    assert (signals.values["source.flagged"], "charge balance" in signals.note) == (1, True)
    assert "goaf" in line.standing()
