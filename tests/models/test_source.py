import json
import re
import shutil
from random import Random

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks import intrusion_trial, share_trial
from benchmarks.source_scores import ACID_DRAINAGE, SEAWATER, thinned
from minewater.core.errors import UserError
from minewater.core.samples import Sample
from minewater.demo import simulator
from minewater.formats.samples import read_samples
from minewater.models import stored
from minewater.models.flow.model import load_flow_model
from minewater.models.source.chemistry import factor_table
from minewater.models.source.figures import piper_points
from minewater.models.source.fitting.train import train_source
from minewater.models.source.fitting.waters import Waters
from minewater.models.source.model import SourceModel
from minewater.models.trees import Trees
from tests.support.daemon import MODELS, cli_json, run_cli
from tests.support.timeline import water


def simulated(labels, scatter=0.2):
    random = Random(0)
    return [
        Sample(str(n), simulator.water({label.lower(): 1}, random, scatter), label)
        for n, label in enumerate(labels)
    ]


@pytest.fixture(scope="module")
def model():
    return SourceModel.load(MODELS / "source")


@pytest.fixture(scope="module")
def pingdingshan(data):
    return read_samples(data / "chemistry" / "pingdingshan.csv")[0]


@pytest.fixture(scope="module")
def held_out(pingdingshan):
    held = [sample for sample in pingdingshan if int(sample.point) % 4 == 0]
    return train_source([sample for sample in pingdingshan if sample not in held]).model, held


def test_factors_of_a_worked_sample():
    # 2 meq/L each of Na and Ca, 4 of Mg; 1 of Cl, 4 of SO4, 7 of HCO3.
    sample = {"Na": 45.98, "Ca": 40.078, "Mg": 48.61, "Cl": "<70.906", "SO4": 192.12, "HCO3": 427.1}
    names = ["Na+K%", "Mg%", "Cl%", "hardness", "temporary_hardness", "charge_balance"]
    expected = [25, 50, 100 / 12, 300.26, 300.26, -20]
    assert factor_table([sample], names)[0] == pytest.approx(expected, rel=1e-3)


def test_sodium_and_potassium_may_come_apart_or_merged(model):
    apart = water("goaf") | {"Na": 200, "K": 10}
    del apart["Na+K"]
    one, other = model.identify([water("goaf"), apart]).probabilities
    assert one.tolist() == other.tolist()


def test_with_nothing_measured_every_source_is_a_candidate(model):
    answers = model.identify([{}])
    assert answers.probabilities[0] == pytest.approx([0.25] * 4, abs=0.02)
    assert len(model.candidates(answers.probabilities[0], answers.candidate_probability[0])) == 4


def test_an_answer_does_not_depend_on_its_batch(held_out):
    model, held = held_out
    samples = [s.values for s in held] + [thinned(s, ["Ca", "Cl", "SO4"]).values for s in held[:9]]
    mines = [s.mine for s in held] + [None] * 9
    alone = [model.identify([s], [m]).probabilities[0] for s, m in zip(samples, mines, strict=True)]
    assert (model.identify(samples, mines).probabilities == alone).all()


def test_shares_of_distinct_waters_are_recovered_within_their_intervals(model):
    random = Random(3)
    truth = np.linspace(0.05, 0.95, 40)
    mixed = [simulator.water({"goaf": f, "sandstone": 1 - f}, random, 0.05) for f in truth]
    shares = model.identify(mixed).shares
    mean, low, high = (part[:, model.spec.sources.index("goaf")] for part in shares)
    assert np.abs(mean - truth).mean() < 0.1
    assert ((low <= truth) & (truth <= high)).mean() >= 0.9
    assert (high - low).mean() < 0.55
    assert shares.mean.sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_auto_on_pingdingshan_with_its_report(data, tmp_path):
    printed = run_cli("source", "train", data / "chemistry" / "pingdingshan.csv", "--out", tmp_path)
    score = SourceModel.load(tmp_path).spec.score
    assert score.accuracy >= 0.61  # how the points fall into folds moves it from 62% to 65%
    assert 0.87 <= score.coverage <= 0.95
    assert 0.5 < score.accuracy_without_mine < score.accuracy
    assert f"mine is not named: {score.accuracy_without_mine:.0%}" in printed.stdout
    assert "Shares in a mixture are not identifiable" in printed.stdout
    report = (tmp_path / "report.html").read_text()
    for heading in (
        "Piper diagram",
        "五矿",
        "F1",
        "The tree:",
        "Canonical correlation",
        "Gini importance",
        "Pooling",
        "limestone is cambrian_limestone, taiyuan_limestone",
        "55 of 477",
    ):
        assert heading in report
    lines = cli_json("source", "identify", tmp_path, data / "chemistry" / "pingdingshan_mixed.csv")
    assert len(lines) == 40
    assert not re.search(r"<script|<link|src=|url\(", report)


def test_the_forest_is_near_its_baseline_on_pingdingshan(pingdingshan):
    score = train_source(pingdingshan, "forest").model.spec.score
    assert score.accuracy == pytest.approx(0.56, abs=0.04)


def test_xujiazhuang_is_called_not_separable(data):
    trained = train_source(read_samples(data / "chemistry" / "xujiazhuang.csv")[0])
    assert "NOT SEPARABLE" in trained.report()
    assert ("ordovician_limestone", "xujiazhuang_limestone") in trained.model.spec.score.confusable


def test_foreign_water_is_unknown_and_the_sites_own_is_not(held_out):
    model, held = held_out
    assert model.identify([SEAWATER, ACID_DRAINAGE, {"EC": 52000, "pH": 8.1}]).unknown.all()
    assert model.identify([sample.values for sample in held]).unknown.mean() <= 0.05


def test_the_less_is_measured_the_less_sure_it_is_and_it_stays_honest(held_out):
    model, held = held_out
    sureness = []
    for panel in (None, ["Ca", "Cl", "SO4", "HCO3"], ["salinity", "pH"]):
        said = model.identify([(thinned(s, panel) if panel else s).values for s in held])
        names = list(map(model.candidates, *said[:2]))
        right = np.mean([s.source == n[0] for s, n in zip(held, names, strict=True)])
        sureness.append(said.probabilities.max(axis=1).mean())
        assert sureness[-1] == pytest.approx(right, abs=0.12)
        assert np.mean([s.source in n for s, n in zip(held, names, strict=True)]) >= 0.82
    assert sureness == sorted(sureness, reverse=True)


def test_the_intrusion_trial(held_out):
    model, held = held_out
    random = np.random.default_rng(0)
    pairs = list(intrusion_trial.pairs(held, 200, random))
    results = [intrusion_trial.run(model, *pair, random) for pair in pairs]
    false_raises, share, named, _ = intrusion_trial.summary(results)
    assert false_raises <= 0.02
    assert share <= 0.07
    assert named >= 0.45  # one quarter of the points; docs/source.md has the figure for all


def test_the_share_of_an_intruder_that_the_model_has_not_seen(held_out):
    model, held = held_out
    random = np.random.default_rng(0)
    trials = [share_trial.run(model, *p, random) for p in intrusion_trial.pairs(held, 60, random)]
    shown, error, holds = share_trial.summary(*np.concatenate([n for n, _ in trials if n]).T)
    assert shown > 0.5 and error <= 0.055 and holds >= 0.85


@pytest.mark.parametrize("named", [True, False])
def test_samples_of_one_point_never_score_each_other(named):
    """Each point has its own water and a random label, so only a leak could beat chance."""
    random, samples = Random(0), []
    for point in range(40):
        values, label = simulator.water({"goaf": 1}, random, 0.5), random.choice("ab")
        samples += [Sample("", values, label, point=str(point) * named)] * 4
    score = train_source(samples, "fisher").model.spec.score
    assert (score.accuracy < 0.75, score.separable) == (True, False)


@pytest.mark.parametrize("method", ["auto", "fps-dt", "fisher"])
def test_a_tiny_table_with_rare_sources_and_mixed_case_trains(method):
    labels = ["goaf"] * 5 + ["Goaf"] + ["surface"] * 6 + ["limestone"] * 2 + ["sandstone"]
    trained = train_source(simulated(labels), method)
    assert trained.model.spec.sources == ["goaf", "limestone", "sandstone", "surface"]
    assert trained.model.identify([water("surface")]).probabilities.argmax() == 3
    assert "Screening" in trained.report()


def test_with_no_labels_the_clusters_are_learned_and_the_report_says_so():
    samples = simulated(["goaf"] * 20 + ["surface"] * 15 + ["sandstone"] * 10, 0.08)
    for sample in samples:
        sample.source = ""
    trained = train_source(samples)
    assert "That is not accuracy" in trained.report()
    said = trained.model.identify([water(name) for name in ("goaf", "surface", "sandstone")])
    assert trained.model.spec.sources == ["cluster-1", "cluster-2", "cluster-3"]
    assert said.probabilities.argmax(axis=1).tolist() == [0, 1, 2]
    with pytest.raises(UserError, match="forest needs a `source` column"):
        train_source(samples, "forest")


def test_flagged_samples_are_listed_and_kept_unless_dropped():
    samples = simulated(["goaf", "surface"] * 8)
    samples[3].values["Ca"] *= 10
    samples[4].values["pH"] = 0.8
    kept, dropped = (train_source(samples, "fisher", drop_flagged=drop) for drop in (False, True))
    assert (kept.model.spec.score.samples, dropped.model.spec.score.samples) == (16, 14)
    for flag in ("the charge balance is off by +", "pH of 0.8 is implausible", "2 of 16"):
        assert flag in kept.report()


def test_a_source_with_one_point_is_called_unscored_and_names_stay_text():
    samples = simulated(["goaf", "surface", "limestone"] * 5)
    for sample in samples:
        sample.point = sample.source = f"<b>{sample.source}"
    report = train_source(samples, "fps-dt").report()
    assert "one point only" in report
    assert "NOT SEPARABLE" not in report
    assert "<b>" not in report


def test_the_piper_diagram_puts_pure_salts_in_its_corners():
    none = dict.fromkeys(water("goaf"), 0.0)
    salts = [
        {"Ca": 1, "HCO3": 1},
        {"Na+K": 1, "Cl": 1},
        {"Mg": 1, "SO4": 1},
        {"Na+K": 1, "HCO3": 1},
    ]
    diamond = piper_points(factor_table([none | salt for salt in salts]))[2]
    left, right, top, bottom = diamond.round(3).tolist()
    assert (left, right, top, bottom) == ([0.6, 1.039], [1.6, 1.039], [1.1, 1.905], [1.1, 0.173])


def test_one_source_is_refused():
    with pytest.raises(UserError, match="at least two sources"):
        train_source(simulated(["goaf"] * 20))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(MODELS / "source", tmp_path / "model")


def test_a_model_of_a_later_format_or_other_kind_is_refused(folder):
    with pytest.raises(UserError, match="holds a source model, not a flow model"):
        load_flow_model(folder)
    document = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(document | {"format": 99}))
    with pytest.raises(UserError, match="upgrade minewater"):
        SourceModel.load(folder)


@pytest.mark.parametrize("pattern", ["*.npz", "model.json"])
def test_a_half_copied_model_is_refused(folder, pattern):
    path = next(folder.glob(pattern))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(UserError, match="is damaged"):
        SourceModel.load(folder)


def test_trees_that_point_outside_themselves_are_refused(folder):
    arrays = stored.part(dict(np.load(next(folder.glob("*.npz")))), "forest")
    Trees(arrays, 99)
    arrays["node_children"][0, 1] = 10**8
    with pytest.raises(ValueError, match="malformed"):
        Trees(arrays, 99)


def test_one_slipped_unit_does_not_make_all_water_known():
    samples = simulated(["sandstone", "goaf"] * 12)
    samples[0].values["SO4"] *= 1000
    brine = water("sandstone") | {"Na+K": 1500.0, "Cl": 2300.0}
    assert train_source(samples, "fisher").model.identify([brine]).unknown.all()


def test_a_point_whose_result_is_filed_under_two_mines_is_one_point():
    one, other = simulated(["goaf"] * 2)
    filed = [(one, "A", "7"), (one, "B", "7"), (one, "A", "1"), (other, "B", "1")]
    points = Waters.of([replace(s, mine=mine, point=point) for s, mine, point in filed]).points
    assert points[0] == points[1] and points[2] != points[3]


def test_a_model_is_not_saved_over_one_of_the_other_kind(model, tmp_path):
    shutil.copytree(MODELS / "toe-drain", tmp_path / "drain")
    with pytest.raises(UserError, match="holds a flow model"):
        model.save(tmp_path / "drain")
