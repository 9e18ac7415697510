import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks import detectors, sonde_scores
from benchmarks.sonde_scores import START, simulate
from minewater.core.events import Signals
from minewater.core.readings import Reading
from minewater.core.times import DAY_S, HOUR_S
from tests.support.timeline import DAY, Timeline, make_engine, through_disk

GAP_S = 300
A_DAY = 288


def series(gap_s=GAP_S, start=START, **columns):
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    return [
        Reading("sump", start + n * gap_s, dict(zip(columns, row, strict=True)))
        for n, row in enumerate(rows)
    ]


def noise(count, level=900.0, spread=5.0, seed=0):
    return np.random.default_rng(seed).normal(level, spread, count)


def feed(readings, states=None):
    """Each reading's signals, or None."""
    states = {} if states is None else states
    inputs = [replace(r, received=r.received or r.time) for r in readings]
    outcome = make_engine("[stations.sump]\n[stations.s]").apply(states, inputs)
    states |= outcome.states
    signals = {event.time: event for event in outcome.events if isinstance(event, Signals)}
    return [signals.get(reading.time) for reading in readings]


def episodes(readings):
    """The first and last reading of each run of `change`."""
    return sonde_scores.spans([signals.values["change"] for signals in feed(readings)])


@pytest.mark.parametrize("kind", ["steady", "daily", "pump", "quantised"])
def test_cycles_are_learned_and_an_inrush_raises_once_within_its_hour(kind):
    onset = 10 * A_DAY
    readings = simulate(kind, GAP_S, onset + 3 * A_DAY, seed=1, inrush_at=onset * GAP_S)
    [(first, last)] = episodes(readings)
    assert onset < first <= onset + 12 < last < onset + A_DAY
    note = feed(readings)[onset + 18].note
    assert set(note.split(", ")) == {"flow_m3s up", "level_m down", "water_temp_c up"}


@pytest.mark.parametrize("gap_s", [5, 60, HOUR_S, DAY_S, 21 * DAY_S])
def test_a_lasting_step_raises_once_and_is_relearned_at_any_cadence(gap_s):
    quiet = max(40, int(2 * DAY_S / gap_s))
    values = noise(2 * quiet)
    values[quiet:] += 100
    [(first, last)] = episodes(series(gap_s, anything=values))
    assert quiet <= first <= quiet + 1 < last < 1.5 * quiet


def test_a_change_before_1970_raises_and_clears_as_one_after():
    values = noise(6 * A_DAY)
    values[3 * A_DAY :] += 100
    then, now = (episodes(series(start=START - days * DAY_S, x=values)) for days in (25_000, 0))
    assert then == now != []


def test_a_step_smaller_than_the_daily_swing_is_seen():
    values = noise(12 * A_DAY, spread=2) + 100 * np.sin(2 * np.pi * np.arange(12 * A_DAY) / A_DAY)
    values[11 * A_DAY :] += 40
    assert [first for first, _ in episodes(series(EC=values))] == [11 * A_DAY + 1]


def test_a_slow_rise_is_seen():
    values = noise(8 * A_DAY) + np.clip(np.arange(8 * A_DAY) / A_DAY - 6, 0, None) * 50
    [(first, _), *later] = episodes(series(EC=values))
    assert 6 * A_DAY < first < 6.5 * A_DAY
    assert len(later) <= 3


def test_a_pump_that_stops_resting_is_a_change():
    running = np.arange(9 * A_DAY) % 18 < 6
    running[8 * A_DAY :] = True
    [(first, _)] = episodes(series(flow_m3s=running * noise(9 * A_DAY, 0.05, 0.001)))
    assert 8 * A_DAY < first < 8 * A_DAY + 48


def test_a_new_pump_does_not_chatter_and_is_learned():
    count = np.arange(20 * A_DAY)
    running = (count % 24 < 8) & (count > 7 * A_DAY)
    found = episodes(series(flow_m3s=noise(len(count), 0.01, 0.001) + 0.05 * running))
    assert 1 <= len(found) <= 6
    assert found[-1][1] < 14 * A_DAY


def test_small_moves_count_together():
    def raised(*names):
        wobble = np.resize([0.0, 0.1, 1.0, 1.0, 0.3, -0.2, -1.0, -1.0], 8 * A_DAY)
        wobble[-6:] = 1.7
        return bool(episodes(series(**dict.fromkeys(names, wobble + 50))))

    assert raised("a", "b", "c")
    assert not raised("a")


def test_one_wild_value_and_a_last_digit_are_no_change():
    values, level = noise(4 * A_DAY), np.full(4 * A_DAY, 7.1)
    values[3 * A_DAY], level[3 * A_DAY :] = 5000, 7.2
    assert episodes(series(EC=values, pH=level)) == []


def test_water_in_a_dry_sump_is_a_change():
    assert len(episodes(series(flow_m3s=[0.0] * 2 * A_DAY + [0.01] * 5))) == 1


def test_a_higher_detection_limit_is_no_change_but_a_detection_is():
    results = ["<0.5"] * 20 + ["<5"] * 3 + [0.6, "<0.5", 9.0]
    readings = [Reading("sump", START + n * 7 * DAY_S, {"As": v}) for n, v in enumerate(results)]
    assert episodes(readings) == [(25, 25)]


def test_weather_gives_no_signal_and_drives_none():
    storm = [0.0] * 3 * A_DAY + [30.0] * 10
    assert set(feed(series(precip_mm=storm, air_temp_c=storm))) == {None}
    assert episodes(series(precip_mm=storm, air_temp_c=storm, EC=noise(len(storm)))) == []


def test_a_quantity_that_moved_and_went_silent_is_not_cleared_by_the_others():
    ec = series(EC=[*noise(3 * A_DAY), 1500, 1500])
    ph = series(3 * GAP_S, START + 7, pH=noise(4 * A_DAY, 7, 0.02))
    signals = feed(sorted(ec + ph, key=lambda reading: reading.time))
    note_on = {int((s.time - START) // DAY_S): s.note for s in signals}
    assert [note_on[day] for day in (2, 3, 9, 11)] == ["", "EC up", "EC up", ""]


def test_a_late_lab_sample_does_not_date_a_sonde_change_back():
    state = {}
    assert feed(series(EC=[*noise(3 * A_DAY), 1500, 1500]), state)[-1].note == "EC up"
    [signals] = feed([Reading("sump", START + DAY_S, {"Ca": 80.0}, START + 4 * DAY_S)], state)
    assert signals.values == {"change": 0}


def test_late_and_repeated_values_teach_nothing():
    readings, state = series(EC=noise(3 * A_DAY)), {}
    feed(readings, state)
    before = state["sump"].tracks
    assert feed([readings[-1], replace(readings[5], values={"EC": 5e3})], state) == [None, None]
    assert (state["sump"].tracks.change, state["sump"].tracks.quality) == (
        before.change,
        before.quality,
    )


def test_one_fast_stamp_does_not_make_the_next_values_late():
    line = Timeline("[stations.sump]")
    for minute, value in enumerate(noise(DAY // 4)):
        line.read(minute, EC=float(value))
    line.read(364, received=360, EC=900.0)
    line.read(361, EC=2000.0)
    line.read(362, EC=2000.0)
    assert line.signals()[-1].note == "EC up"


def test_batching_and_restarts_change_nothing():
    readings = simulate("pump", 900, 500, seed=2, inrush_at=4 * DAY_S)
    readings = [replace(r, received=r.time) for r in readings]
    engine, states, events = make_engine("[stations.s]"), {}, []
    whole = engine.apply({}, readings)
    for start in range(0, len(readings), 7):
        before = through_disk(states)
        outcome = engine.apply(before, readings[start : start + 7])
        assert before == states
        states, events = outcome.states, [*events, *outcome.events]
    assert len(sonde_scores.raises(events)) == 1
    assert events == whole.events
    assert states["s"].tracks == whole.states["s"].tracks


def test_gecco_events_are_found_with_few_false_raises(data):
    scores = sonde_scores.gecco(data / "sondes")
    assert scores["events"] == 31
    assert scores["found"] >= 25
    assert scores["false a day"] <= 1


def test_departures_that_keep_coming_stay_a_signal_and_call_only_when_one_goes_far_further():
    values = noise(40 * A_DAY)
    for day, size in (*((day, 150) for day in range(5, 35, 5)), (37, 5000)):
        values[day * A_DAY :][:24] += size
    readings = [replace(reading, station="s") for reading in series(EC=values)]
    raised = detectors.stands(detectors.alarms(detectors.engine_for(), readings), "change")[:, 0]
    assert len(episodes(readings)) == 7
    assert ((raised - START) // DAY_S).tolist() == [5, 37]
