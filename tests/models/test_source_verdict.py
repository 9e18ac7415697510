"""The words of a source model's verdict."""

import pytest
from msgspec.structs import replace

from minewater.models.source.fitting.report import verdict
from minewater.models.source.model import SourceModel
from tests.support.daemon import MODELS


def said(forest, method="auto", **scores):
    spec = SourceModel.load(MODELS / "source").spec
    score = replace(spec.score, samples=200, accuracy=0.65, commonest_share=0.35, **scores)
    accuracies = {"fisher": 0.4, "forest": forest, "extra-trees": 0.99}
    return verdict(replace(spec, method=method, score=score), False, accuracies)


def test_the_figure_with_the_mine_named_is_told_from_the_others():
    assert [line.rpartition(")")[2] for line in said(0.5, accuracy_without_mine=0.55)[1:4]] == [
        ": 65%, when each sample's mine is named",
        "Accuracy when the mine is not named: 55%",
        "Always naming the commonest source would score 35%.",
    ]


@pytest.mark.parametrize(
    ("forest", "scores", "words"),
    [
        (0.7, {}, "forest DID BETTER than this model, by 10 of 200 samples"),
        (0.6, {"accuracy_without_mine": 0.55}, "than this model when the mine is not named, by 10"),
        (0.65, {}, None),
        (0.7, {"method": "forest"}, None),
    ],
)
def test_it_says_when_a_papers_method_did_better(forest, scores, words):
    better = [line for line in said(forest, **scores) if "BETTER" in line]
    assert [words in line for line in better] == ([True] if words else [])
