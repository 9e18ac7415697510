"""How the blend's members are weighed, and how a record is cut into years."""

from datetime import date

import numpy as np
import pytest

from minewater.models.flow.blend import MEMBERS
from minewater.models.flow.fitting.auto import _weights
from minewater.models.flow.fitting.report import _against_paper
from tests.support.simulated import simulated_records

GAUGED = np.random.default_rng(0).gamma(2, 2, 500)


def members(*errors):
    return GAUGED[:, None] + np.random.default_rng(1).normal(0, errors, (len(GAUGED), len(errors)))


@pytest.mark.parametrize("years", [3, 20])
@pytest.mark.parametrize("best", ["climatology", "paper"])
def test_the_blend_is_no_worse_than_a_method_that_it_could_have_chosen(best, years):
    each = members(*(0.1 if name == best else 3 for name in MEMBERS))
    weights = _weights(each, GAUGED, years)
    error, least = (
        np.linalg.norm(q - GAUGED) for q in (each @ weights, each[:, MEMBERS.index(best)])
    )
    assert error <= least * 1.0001
    assert weights.sum() == pytest.approx(1)


def test_the_papers_method_is_a_hedge_on_a_short_record_and_left_out_of_a_long_one():
    short, long = (_weights(members(1, 1, 1, 2, 1.5), GAUGED, years)[-1] for years in (3, 20))
    assert short > 0.15 and long == 0


def test_a_stub_of_a_year_is_not_held_out_as_a_year():
    records = simulated_records(years=5)
    years = sorted({date.fromordinal(day).year for day in records.days.tolist()})
    new_year = date(years[-1], 1, 1).toordinal()
    last = records.days[records.days >= new_year][0]
    folds = records.take(records.days <= last).folds()
    assert len(folds) > 1 and min(len(days) for _, days in folds) > 100


def test_the_verdict_says_when_the_papers_method_did_better():
    assert "DID BETTER, with an RMSE of 3.9" in _against_paper(4.6, 3.9)
    assert "beats the paper's method" in _against_paper(3.8, 3.9)
    assert "the same RMSE" in _against_paper(3.851, 3.85)
