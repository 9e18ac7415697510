"""Places, tracers, groups and added samples, on simulated water."""

import json
import shutil
from pathlib import Path
from random import Random

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

import minewater
from minewater.cli import main
from minewater.core.samples import Sample
from minewater.demo import simulator
from minewater.formats.samples import read_samples
from minewater.models.source.fitting import mixtures
from minewater.models.source.fitting.blending import Truth, choose_blend
from minewater.models.source.fitting.clues import clues_of, fit_clue
from minewater.models.source.fitting.train import Trained, train_source
from minewater.models.source.fitting.waters import Waters
from minewater.models.source.model import SourceModel
from minewater.site.hints import Hints
from tests.support.placed import DEEP, half_and_half, placed_model, placed_samples
from tests.support.timeline import water


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return placed_model(tmp_path_factory)


def source(*arguments, status=0):
    result = CliRunner().invoke(main, ["source", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_table(path, samples):
    names = list(samples[0].values)
    rows = [["source", *names], *([s.source, *(str(s.values[n]) for n in names)] for s in samples)]
    path.write_text("\n".join(map(",".join, rows)), "utf-8")
    return path


def test_what_helps_is_kept_and_the_report_says_what_each_adds(folder):
    model = SourceModel.load(folder)
    clues = {clue.name: clue for clue in model.spec.score.clues}
    assert clues["depth"].kept and clues["depth"].after > clues["depth"].before + 0.2
    assert clues["trace elements"].kept
    assert not clues["temperature"].kept and not clues["grid position"].kept
    assert "water_temp_c" not in model.extras
    assert "temperature: " in (folder / "report.html").read_text("utf-8")


def test_a_sample_with_no_place_or_one_far_from_all_is_answered_by_its_water(folder):
    bare = water("limestone")
    said = SourceModel.load(folder).identify([bare, bare | {"depth_m": 9000}, bare | DEEP])
    assert said.probabilities[0].tolist() == said.probabilities[1].tolist()
    assert said.probabilities[0].max() < 0.7 and said.probabilities[2].max() > 0.9
    assert np.isnan(said.chemistry[:, 0]).tolist() == [True, True, False]


def test_the_python_api_takes_a_place_and_gives_both_answers(folder):
    rows = [half_and_half() | DEEP, half_and_half()]
    model = minewater.load_source_model(folder, groups={"old": ["goaf"]})
    placed, bare = model.identify(rows).to_pylist()
    assert placed["chemistry"]["groups"] == bare["groups"]
    assert (placed["source"], placed["chemistry"]["source"]) == ("deep_limestone", "goaf")
    assert placed["chemistry"]["differs"] and "goaf" in placed["candidates"]
    assert (bare["source"], bare["chemistry"]) == ("goaf", None)


def test_groups_are_given_and_scored_by_threshold(folder, tmp_path):
    table = as_table(tmp_path / "new.csv", placed_samples(5, seed=1))
    group = "--group", "limestone=deep_limestone,shallow_limestone"
    rows = json.loads(source("evaluate", folder, table, *group, "--json").stdout)["groups"]
    half = {"above": 0.5, "hits": 10, "samples": 10, "false_calls": 0, "others": 5}
    assert half in rows["limestone"]
    assert "group limestone" in source("identify", folder, table, *group).stdout
    refusal = source("identify", folder, table, "--group", "a=gaof", status=1).stderr
    assert "did you mean 'goaf'" in refusal


def test_an_isotope_that_only_some_sources_were_tested_for_rules_no_other_out():
    samples, random = placed_samples(12), Random(0)
    for sample in samples:
        if sample.source != "goaf":
            sample.values["d18O"] = random.gauss(-11 if "deep" in sample.source else -8, 0.3)
    (spec,) = (spec for spec in clues_of(samples) if spec.name == "isotopes")
    clue = fit_clue(spec, Waters.of(samples, ("d18O",)), 0)
    assert clue.probabilities(np.array([[-11.0]]))[0] == pytest.approx([2 / 3, 1 / 3, 0], abs=0.02)


def test_a_bad_place_is_left_out_with_a_note_and_one_place_is_one_point(tmp_path):
    (tmp_path / "s.csv").write_text("Ca,latitude,longitude\n1,113,33\n2,33,113\n3,33,113\n4,33,\n")
    samples, notes = read_samples(tmp_path / "s.csv")
    assert ["latitude" in sample.values for sample in samples] == [False, True, True, False]
    assert "line 2: latitude is 113" in notes[0] and "line 5" in notes[-1]
    points = Waters.of(samples).points
    assert points[1] == points[2] != points[3]


def test_a_place_s_columns_may_be_spelt_out_but_need_their_unit(tmp_path):
    (tmp_path / "s.csv").write_text("Ca,Lat,Longitude,Depth (ft),Elevation\n1,33,113,1000,5\n")
    (sample,), (note,) = read_samples(tmp_path / "s.csv")
    place = {"latitude": 33, "longitude": 113, "depth_m": 304.8}
    assert sample.values == {"Ca": 1, "Elevation": 5} | place
    assert "--column Elevation=elevation_m" in note
    (sample,), _ = read_samples(tmp_path / "s.csv", Hints(columns={"Elevation": "elevation_m"}))
    assert sample.values["elevation_m"] == 5


def test_repeat_samples_of_few_points_do_not_make_a_blend_fall_back_on_the_commonest_source():
    random = np.random.default_rng(0)
    labels = np.array([0] * 20 + [1] * 10)
    lean = np.where(labels, 0.6, 0.4) + random.normal(0, 0.15, 30)
    said = np.column_stack([1 - lean, lean]).clip(0.02, 0.98).repeat(20, axis=0)
    truth = Truth(labels.repeat(20), np.arange(30).repeat(20))
    blend = choose_blend({"trees": said}, truth, np.array([0.9, 0.1]))
    assert (blend.combine({"trees": said}, 600).argmax(axis=1) == said.argmax(axis=1)).all()


def test_add_compares_first_and_replaces_only_when_told(tmp_path, monkeypatch):
    monkeypatch.setattr(mixtures, "MIXTURES", 500)
    monkeypatch.setattr(Trained, "report", lambda _: "")
    random, model = Random(0), tmp_path / "model"
    old, new = (
        [Sample("", simulator.water({name: 1}, random, 0.1), name) for name in names * 8]
        for names in (["goaf", "surface"], ["limestone"])
    )
    train_source(old, "fisher").model.save(model)
    before = (model / "model.json").read_bytes()
    table = as_table(tmp_path / "new.csv", [*new, old[0], replace(old[1], source="goaf")])

    found = json.loads(source("add", model, table, "--json").stdout)
    assert (found["added"], found["relabelled"], found["passed_over"]) == (9, 1, 1)
    assert found["by_source"]["limestone"]["old"] == 0 < found["by_source"]["limestone"]["new"]
    assert (found["new_sources"], found["saved_in"]) == (["limestone"], None)
    assert (model / "model.json").read_bytes() == before

    assert "It is replaced" in source("add", model, table, "--replace").stdout
    assert SourceModel.load(model).spec.score.samples == 24
    assert SourceModel.load(model / "previous").spec.sources == ["goaf", "surface"]
    assert "no new sample" in source("add", model, table, status=1).stderr

    before = (model / "model.json").read_bytes()
    lost = as_table(tmp_path / "lost.csv", [replace(sample, source="goaf") for sample in new])
    assert "is not replaced" in source("add", model, lost, "--replace", status=1).stderr
    assert (model / "model.json").read_bytes() == before


def test_a_model_of_an_older_release_needs_its_table_to_be_added_to(tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "format-1" / "source"
    model = shutil.copytree(stored, tmp_path / "model")
    table = as_table(tmp_path / "new.csv", placed_samples(1))
    assert "--to" in source("add", model, table, status=1).stderr
