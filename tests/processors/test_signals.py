from minewater.core.readings import Reading, Rejected
from minewater.processors.signals import source
from minewater.processors.signals.admission import MAX_QUANTITIES
from tests.support.daemon import HIGH_INFLOW
from tests.support.timeline import SOURCE_SITE, ZERO, Timeline, water


def test_each_sample_gives_signals_but_a_repeat_does_not():
    line = Timeline(SOURCE_SITE)
    for minute in (0, 1, 1):
        line.read(minute, **water("goaf"))
    line.read(2, level_m=3)
    first, second, of_the_level = line.signals()
    assert of_the_level.values == {"change": 0}
    assert first.values == second.values
    assert first.values["source.probability.goaf"] > 0.9


def test_parts_of_a_sample_merge_past_a_busy_sonde():
    whole, parts = Timeline(SOURCE_SITE), Timeline(SOURCE_SITE)
    whole.read(0, **water("goaf"))
    for number, (ion, value) in enumerate(water("goaf").items()):
        parts.read(0, received=200, **{ion: value})
        for minute in range(20):
            parts.read(1 + 20 * number + minute, EC=900)
    assert [s for s in parts.signals() if s.time == ZERO][-1].values == whole.signals()[0].values


def test_part_of_a_sample_cannot_clear_but_the_rest_of_it_can():
    line = Timeline(SOURCE_SITE)
    line.read(0, **water("goaf"))
    line.read(1, **water("sandstone") | {"Cl": -1})
    assert line.signals()[-1].note.startswith("the sample lacks Cl")
    assert line.signals()[-1].values["source.probability.goaf"] < 0.3
    assert line.standing() == {"goaf"}
    line.read(1, Cl=85)
    assert line.standing() == set()


def test_invented_names_cannot_crowd_out_a_watched_quantity():
    line = Timeline(HIGH_INFLOW)
    for minute in range(3):
        line.read(minute, **{f"tag{minute}-{number}": 1 for number in range(250)})
    line.read(3, flow_m3s=1)
    assert len(line.states["sump"].measured) == MAX_QUANTITIES + 1
    assert [event.cause for event in line.events if isinstance(event, Rejected)] == ["size"]
    assert line.standing() == {"high-inflow"}


def test_a_reading_that_trips_a_bug_costs_only_itself(monkeypatch):
    factors_of = source.factors_of
    monkeypatch.setattr(source, "factors_of", lambda own: 1 / int(own.all()) and factors_of(own))
    line = Timeline(SOURCE_SITE)
    inputs = [Reading("sump", ZERO, {"Ca": 0.0}), Reading("sump", ZERO + 1, water("goaf"))]
    outcome = line.engine.apply_guarded(line.states, inputs)
    assert outcome.events[0].cause == "internal"
    assert [alarm.rule for alarm in outcome.notices] == ["goaf"]


def test_an_alarm_can_clear_after_a_lab_drops_an_ion_for_good():
    line = Timeline(SOURCE_SITE)
    line.read(0, **water("goaf"))
    for minute in range(1, 6):
        line.read(minute, **water("sandstone") | {"Cl": None})
    assert line.alarms() == [("raised", 0), ("cleared", 4)]
