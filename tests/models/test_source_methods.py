"""Each method against an independent implementation or a worked case."""

from itertools import combinations

import numpy as np
import pytest
import skfuzzy
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, LeaveOneOut, PredefinedSplit, cross_val_score
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.workload import training_samples
from minewater.models.source.fitting import candidates, fisher, forest, fps_dt
from minewater.models.source.fitting.clusters import fuzzy_c_means
from minewater.models.source.fitting.mines import lda_leave_one_out
from minewater.models.source.fitting.waters import Waters

IRIS, SPECIES = load_iris(return_X_y=True)
ALL = Waters.of(training_samples())
SEEN, UNSEEN = ALL.take(np.arange(250)), ALL.take(np.arange(250, 480))


def even_lda(labels):
    count = len(set(labels))
    return LinearDiscriminantAnalysis(priors=np.full(count, 1 / count))


def answers(member):
    return member.probabilities(UNSEEN.table, UNSEEN.mines)


def test_the_stored_forest_and_its_out_of_bag_error_agree_with_scikit_learn():
    member = forest.fit_forest(SEEN, seed=0)
    factors = member.spec.factors
    library = forest.grow_forest(SEEN, factors, seed=0, oob_score=True)
    expected = library.predict_proba(UNSEEN.design(factors, {}))
    np.testing.assert_allclose(answers(member), expected, atol=1e-12)
    errors = forest.out_of_bag_errors(library, SEEN.design(factors, {}), SEEN.labels)
    assert errors[-1] == pytest.approx(1 - library.oob_score_)


def test_fuzzy_c_means_agrees_with_scikit_fuzzy():
    centres, memberships = fuzzy_c_means(IRIS, 3, seed=0)
    their_centres, theirs, *_ = skfuzzy.cmeans(IRIS.T, 3, 2, 1e-9, 1000, seed=0)
    order, their_order = centres[:, 0].argsort(), their_centres[:, 0].argsort()
    np.testing.assert_allclose(centres[order], their_centres[their_order], atol=1e-4)
    np.testing.assert_allclose(memberships.T[order], theirs[their_order], atol=1e-4)


def test_fps_dt_agrees_with_a_library_pipeline_and_with_its_own_rules():
    member = fps_dt.fit_fps_dt(SEEN, seed=0)
    factors = member.spec.factors
    steps = (
        StandardScaler(),
        PCA(0.85),
        SMOTE(random_state=0),
        DecisionTreeClassifier(random_state=0),
    )
    grid = [{f"decisiontreeclassifier__{k}": [v] for k, v in g.items()} for g in fps_dt.GRID]
    search = GridSearchCV(make_pipeline(*steps), grid, cv=PredefinedSplit(SEEN.folds(0)))
    expected = search.fit(SEEN.design(factors, {}), SEEN.labels).predict(UNSEEN.design(factors, {}))
    assert answers(member).argmax(axis=1).tolist() == expected.tolist()

    for row, source in zip(UNSEEN.design(factors, member.arrays), expected, strict=True):
        inside = [
            named
            for limits, named in fps_dt.rules(member)
            if all(low < row[axis] <= high for axis, (low, high) in limits.items())
        ]
        assert inside == [source]


def test_fishers_figures_for_his_own_irises():
    found = fisher.discriminants(IRIS, SPECIES)
    assert found.eigenvalues == pytest.approx([32.192, 0.2854], rel=1e-3)
    assert found.canonical_correlations == pytest.approx([0.9848, 0.4712], abs=1e-4)
    library = LinearDiscriminantAnalysis(solver="eigen").fit(IRIS, SPECIES)
    assert found.variance_shares == pytest.approx(library.explained_variance_ratio_, abs=1e-5)


def test_weighted_importance_gives_the_papers_figure_for_sodium():
    sodium = np.array([-0.9464, 0.2200, 0.5161, 0.2965])
    functions = np.array([sodium, np.sqrt(1 - sodium**2)])  # the other factors, as one
    shares = np.array([0.6098, 0.2176, 0.1705, 0.0021])
    assert fisher.importance(shares, functions)[0] == pytest.approx(0.6017, abs=1e-3)


def test_the_search_finds_what_brute_force_finds():
    factors = ["Na+K", "Ca", "Mg", "Cl", "SO4", "HCO3", "Ca%"]
    even = ALL.take(np.concatenate([np.flatnonzero(ALL.labels == n)[:40] for n in range(4)]))
    rows, labels = even.design(factors, even.standardiser(factors)), even.labels

    def merit(chosen):
        part = rows[:, list(chosen)]
        return even_lda(labels).fit(part, labels).score(part, labels), -len(chosen)

    every = [chosen for size in range(1, 8) for chosen in combinations(range(7), size)]
    assert merit(fisher.search(rows, labels)) == max(map(merit, every))


def test_the_search_is_bounded_beyond_sixteen_factors_and_keeps_the_telling_one():
    random = np.random.default_rng(0)
    labels, rows = np.arange(90) % 3, random.normal(size=(90, 40))
    rows[:, 33] += 9 * labels
    assert fisher.search(rows, labels) == [33]


def test_the_stored_discriminant_and_leave_one_out_agree_with_scikit_learn():
    member = fisher.fit_fisher(SEEN, seed=0)
    factors = member.spec.factors
    library = LinearDiscriminantAnalysis().fit(SEEN.design(factors, {}), SEEN.labels)
    scores = library.decision_function(UNSEEN.design(factors, {})) - np.log(library.priors_)
    assert (answers(member).argmax(axis=1) == scores.argmax(axis=1)).mean() > 0.99
    expected = cross_val_score(LinearDiscriminantAnalysis(), IRIS, SPECIES, cv=LeaveOneOut())
    assert lda_leave_one_out(IRIS, SPECIES) == pytest.approx(expected.mean())


def test_the_stored_kernel_agrees_with_scikit_learn():
    member = candidates.fit_radial("radial", SEEN, seed=0)
    seen, unseen = (w.design(member.spec.factors, member.arrays) for w in (SEEN, UNSEEN))
    targets = candidates.SCORE_TO_LOGIT * np.eye(4)[SEEN.labels]
    ridge = KernelRidge(alpha=0.5, kernel="rbf", gamma=member.arrays["gamma"][0])
    odds = np.exp(ridge.fit(seen, targets - targets.mean(0)).predict(unseen) + targets.mean(0))
    np.testing.assert_allclose(answers(member), odds / odds.sum(1, keepdims=True), atol=1e-9)
