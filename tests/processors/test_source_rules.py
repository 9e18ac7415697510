"""Rules on sources: groups, thin evidence, places and shares, on simulated water."""

from random import Random

import pytest

from minewater.core.errors import UserError
from minewater.core.readings import Reading
from minewater.daemon.overview import likeliest
from minewater.demo import simulator
from tests.support.placed import DEEP, SHALLOW, half_and_half, placed_model
from tests.support.timeline import DAY, SOURCE_SITE, ZERO, Timeline, make_engine, water

GROUP = """
[source_groups]
hazardous = ["Goaf", "limestone"]
[[rules]]
id = "hazardous"
signal = "source.group.hazardous"
above = 0.8
"""
GOAF_BY_SONDE = {"EC": 2700, "pH": 7}


def shown(line, station="sump"):
    return {n.removeprefix("source."): v for n, (_, v) in line.states[station].signals.items()}


def test_a_water_that_is_split_between_two_sources_raises_their_group():
    line = Timeline(SOURCE_SITE.replace("0.5", "0.8") + GROUP)
    line.read(0, **simulator.water({"goaf": 0.33, "limestone": 0.67}, Random(0), 0))
    said = shown(line)
    assert max(said["probability.goaf"], said["probability.limestone"]) < 0.8
    assert said["group.hazardous"] == pytest.approx(
        said["probability.goaf"] + said["probability.limestone"]
    )
    assert line.standing() - {"unknown-water"} == {"hazardous"}


def test_a_new_group_is_judged_on_the_latest_sample():
    line = Timeline(SOURCE_SITE)
    line.read(0, **water("limestone"))
    line.restart(1, SOURCE_SITE + GROUP)
    assert line.standing() == {"hazardous"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GROUP.replace('"Goaf"', '"gaof"'), "source_groups.hazardous.*did you mean 'goaf'"),
        (GROUP.replace('"Goaf", "limestone"', ""), "source_groups.hazardous is empty"),
        (GROUP.replace("group.hazardous", "group.x"), "could never raise"),
        ("[stations.a]\nlatitude = 30", "stations.a.*`latitude` and `longitude` go together"),
        ("[stations.a]\nlatitude = 113\nlongitude = 33", "latitude is 113"),
        ("[stations.a]\ndepth_m = nan", "depth_m is nan"),
    ],
)
def test_mistakes_in_groups_and_places_are_named(text, message):
    with pytest.raises(UserError, match=message):
        make_engine(SOURCE_SITE + text)


def test_a_sonde_s_guess_raises_no_source_rule_even_after_a_restart_and_the_rule_says_it_is_blind():
    line = Timeline(SOURCE_SITE + GROUP)
    for hour in range(0, 200, 2):
        line.read(
            60 * hour, **{name: value + hour % 3 / 10 for name, value in GOAF_BY_SONDE.items()}
        )
        line.tick(60 * hour)
    assert shown(line)["probability.goaf"] > 0.5 and shown(line)["thin"] == 1
    assert line.standing() == {"no-signal"}
    assert "needs a sample with major ions" in line.message("no-signal")
    line.restart(200 * 60)
    assert line.alarms("goaf") == line.alarms("hazardous") == []


def test_a_lab_s_later_answer_leads_the_sonde_s_which_cannot_clear_it():
    line = Timeline(SOURCE_SITE)
    line.read(DAY, EC=400, pH=8)
    line.read(0, received=DAY + 1, **water("goaf"))
    for minute in range(2, 12):
        line.read(DAY + minute, EC=400 + minute, pH=8)
    time, goaf = line.states["sump"].signals["source.probability.goaf"]
    assert (time, goaf > 0.9, "thin" in shown(line)) == (ZERO, True, False)
    assert line.alarms("goaf") == [("raised", 0)]


def test_one_ion_counts_only_if_it_settles_the_matter():
    line = Timeline(SOURCE_SITE)
    line.read(0, Cl=70)
    assert shown(line)["thin"] == 1
    line.read(1, SO4=1400, Mg=120)
    assert "goaf" in line.standing()


def test_a_tie_has_no_likeliest_source():
    line = Timeline(SOURCE_SITE)
    line.read(0, pH=7)
    assert likeliest(line.states["sump"], "probability") == ""
    line.read(1, **water("goaf"))
    assert likeliest(line.states["sump"], "probability") == "goaf"


def stream(line, shares, sonde=False):
    random = Random(0)
    for n, share in enumerate([0] * 300 + shares):
        values = simulator.water({"sandstone": 1 - share, "limestone": share}, random, 0.03)
        line.read(120 * n, **{"EC": 4 * values["Na+K"]} if sonde else values)


def test_in_an_intrusion_shares_come_from_the_usual_water_and_the_intruder():
    line = Timeline(SOURCE_SITE)
    stream(line, [0.125] * 12)
    said = shown(line)
    assert said["share.limestone"] == said["intruder_share"] == pytest.approx(0.125, abs=0.04)
    assert said["share_low.limestone"] <= 0.125 <= said["share_high.limestone"] < 0.3
    assert said["share.surface"] == 0
    assert said["share.sandstone"] == pytest.approx(1 - said["share.limestone"])
    line.accept(120 * 312, "intrusion")
    assert "intruder_share" not in shown(line)


def test_a_sonde_finds_an_intrusion_but_gives_no_share_and_raises_no_rule_on_an_intruder():
    rules = (
        f'[[rules]]\nid = "in-{name}"\nsignal = "source.intruder.{name}"\nabove = 0.2\n'
        for name in simulator.WATERS
    )
    line = Timeline(SOURCE_SITE + "".join(rules))
    stream(line, [0.6] * 12, sonde=True)
    assert line.standing() == {"intrusion"}
    assert not any("share" in name for name in shown(line))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two limestones of one chemistry, of which the deep one is rich in strontium."""
    folder = placed_model(tmp_path_factory)
    places = {"deep": DEEP, "shallow": SHALLOW, "nowhere": {}}
    stations = (
        f"[stations.{name}]\nsource_model = '{folder}'\n"
        + "".join(f"{key} = {value}\n" for key, value in place.items())
        for name, place in places.items()
    )
    rules = (
        f'[[rules]]\nid = "{name}"\nsignal = "source.probability.{name}"\nabove = 0.7\n'
        for name in ("goaf", "deep_limestone", "shallow_limestone")
    )
    return "".join([*stations, *rules, "[builtin.unknown-water]\nenabled = false\n"])


def test_a_station_s_place_settles_what_its_ions_cannot(site):
    line = Timeline(site)
    for station in ("deep", "shallow", "nowhere"):
        line.read(0, station=station, **water("limestone"), depth_m=1)
    assert line.standing("deep") == {"deep_limestone"}
    assert line.standing("shallow") == {"shallow_limestone"}
    assert line.standing("nowhere") == set()
    alone = shown(line, "nowhere")["probability.deep_limestone"]
    assert shown(line, "deep")["chemistry.deep_limestone"] == alone


def test_water_where_it_does_not_belong_raises_and_a_place_alone_does_not(site):
    line = Timeline(site)
    line.read(0, station="shallow", EC=900, pH=7)
    assert line.standing("shallow") == set()
    line.read(1, station="deep", **water("goaf"))
    assert likeliest(line.states["deep"], "probability") == "goaf"
    assert "goaf" in line.standing("deep")


def test_an_answer_that_the_chemistry_overrules_is_still_shown_and_judged(site):
    line = Timeline(site.replace("0.7", "0.45"))
    line.read(0, station="deep", **half_and_half(goaf=0.45))
    said = shown(line, "deep")
    assert said["probability.goaf"] > 0.8 and said["placed.deep_limestone"] > 0.45
    assert line.standing("deep") == {"goaf", "deep_limestone"}


def test_a_rule_raises_on_the_chemistry_though_the_place_outweighs_it(site):
    line = Timeline(site.replace("0.7", "0.45"))
    line.read(0, station="deep", **half_and_half())
    said = shown(line, "deep")
    assert said["probability.goaf"] < 0.45 < said["chemistry.goaf"]
    assert line.standing("deep") == {"goaf", "deep_limestone"}


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_trace_elements_join_the_sample_of_their_time_however_they_are_batched(site, order):
    parts = water("limestone"), {"Sr": 6.0}
    readings = [Reading("nowhere", ZERO, dict(parts[n]), ZERO) for n in order]
    readings.append(Reading("nowhere", ZERO + 60, {"Sr": 0.3}, ZERO + 60))
    together, apart = Timeline(site), Timeline(site)
    together.apply(*readings)
    for reading in readings:
        apart.apply(reading)
    assert together.signals() == apart.signals()
    assert apart.standing("nowhere") == {"deep_limestone"}
    assert apart.states["nowhere"].signals["source.unknown"][0] == ZERO
