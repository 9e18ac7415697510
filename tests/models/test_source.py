import json
import shutil
from random import Random

import numpy as np
import pytest

from minewater.demo import simulator
from minewater.errors import UserError
from minewater.formats.samples import read_samples
from minewater.models.flow.model import FlowModel
from minewater.models.source.chemistry import FACTORS, factor_table
from minewater.models.source.model import SourceModel
from minewater.models.source.train import fit_forest, train_source
from minewater.models.trees import Trees, export_trees
from minewater.samples import Sample
from tests.support.daemon import MODELS
from tests.support.timeline import water


def test_factors_of_a_worked_sample():
    # 2 meq/L each of Na and Ca, 4 of Mg; 1 of Cl, 4 of SO4, 3 of HCO3.
    sample = {
        "Na": 45.98,
        "Ca": 40.078,
        "Mg": 48.61,
        "Cl": "<70.906",
        "SO4": 192.12,
        "HCO3": 183.05,
    }
    names = ["Na+K%", "Mg%", "Cl%", "SO4%", "hardness", "temporary_hardness"]
    expected = [25, 50, 12.5, 50, 300.26, 150.13]
    assert factor_table([sample], names)[0] == pytest.approx(expected, rel=1e-3)


def test_the_stored_forest_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    rows = random.lognormal(size=(1300, 12)).round(1)  # rounding puts values on the splits
    labels = (rows[:, :4] + random.normal(size=(1300, 4))).argmax(axis=1)
    forest = fit_forest(rows[:300], labels[:300], seed=0)
    trees = Trees(export_trees(forest.estimators_), 12)
    rows[300:400, 0] += 0.05
    np.testing.assert_allclose(trees.probabilities(rows), forest.predict_proba(rows), atol=1e-12)


def test_with_nothing_measured_the_answer_is_the_sources_shares():
    model = SourceModel.load(MODELS / "source")
    assert model.identify([{}]).probabilities[0] == pytest.approx([0.25] * 4, abs=0.02)


def test_an_answer_does_not_depend_on_its_batch():
    model, random = SourceModel.load(MODELS / "source"), Random(0)
    samples = [simulator.water({"goaf": 0.3, "surface": 0.7}, random, 0.5) for _ in range(37)]
    del samples[5]["Ca"]
    alone = [model.identify([sample]).probabilities[0] for sample in samples]
    assert (model.identify(samples).probabilities == alone).all()


def test_the_forest_is_near_its_baseline_on_pingdingshan(data):
    model = train_source(read_samples(data / "chemistry" / "pingdingshan.csv")[0])
    assert model.spec.score.samples == 477
    assert model.spec.score.accuracy == pytest.approx(0.56, abs=0.04)


def test_candidates_hold_the_truth_on_unseen_points(data):
    samples, _ = read_samples(data / "chemistry" / "pingdingshan.csv")
    hits, unknown = [], []
    for fold in range(3):
        held = [sample for sample in samples if int(sample.point) % 3 == fold]
        model = train_source([sample for sample in samples if sample not in held])
        answers = model.identify([sample.values for sample in held])
        pairs = zip(held, answers.probabilities, strict=True)
        hits += [sample.source in model.candidates(row) for sample, row in pairs]
        unknown += answers.unknown.tolist()
    assert 0.86 <= np.mean(hits) <= 0.95
    assert np.mean(unknown) <= 0.02


def test_samples_of_one_point_never_score_each_other():
    """Each point has its own water and a random label, so only a leak could beat chance."""
    random, samples = Random(0), []
    for point in range(40):
        values, label = simulator.water({"goaf": 1}, random, 0.5), random.choice("ab")
        samples += [Sample("", values, label, point=str(point))] * 4
    assert train_source(samples).spec.score.accuracy < 0.75


def test_a_rare_source_and_mixed_case_labels_train():
    random = Random(0)
    labels = ["goaf"] * 6 + ["Goaf"] + ["surface"] * 6 + ["limestone"]
    samples = [Sample("", simulator.water({x.lower(): 1}, random, 0.2), x) for x in labels]
    model = train_source(samples)
    assert model.spec.sources == ["goaf", "limestone", "surface"]
    assert set(model.spec.factors) < set(FACTORS)


def test_one_source_is_refused():
    with pytest.raises(UserError, match="2 to 50 sources, not 1"):
        train_source([Sample("", water("goaf"), "goaf")] * 20)


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(MODELS / "source", tmp_path / "model")


def test_a_model_of_a_later_format_or_other_kind_is_refused(stored):
    with pytest.raises(UserError, match="holds a source model, not a flow model"):
        FlowModel.load(stored)
    document = json.loads((stored / "model.json").read_text())
    (stored / "model.json").write_text(json.dumps(document | {"format": 99}))
    with pytest.raises(UserError, match="upgrade minewater"):
        SourceModel.load(stored)


@pytest.mark.parametrize("pattern", ["*.npz", "model.json"])
def test_a_half_copied_model_is_refused(stored, pattern):
    path = next(stored.glob(pattern))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(UserError, match="is damaged"):
        SourceModel.load(stored)


def test_trees_that_point_outside_themselves_are_refused(stored):
    arrays = dict(np.load(next(stored.glob("*.npz"))))
    arrays["node_children"][0, 1] = 10**8
    with pytest.raises(ValueError, match="malformed"):
        Trees(arrays, len(FACTORS))
