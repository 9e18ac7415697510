import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minewater.core.batch import BOUND_SIGNS, as_value
from minewater.core.formula import amount_of, parse

RATING = "lookup(level_m, [[0, 0], [0.5, 1], [1, 4]])"


def result(text, **values):
    formula, amounts = parse(text), {}
    for term in formula.terms:
        value = values[term.series]
        bound = BOUND_SIGNS.index(value[0]) if isinstance(value, str) else 0
        amounts[term] = amount_of(term.series, float(value[1:]) if bound else value, bound)
    number, bound = formula.evaluate(amounts).as_bounds()
    return None if np.isnan(number) else as_value(float(number), int(bound))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.38 * x ** 2.5", 1.38 * 2**2.5),
        ("-x + 3 * (x - 1) / 4", -1.25),
        ("8 / 15 * tan(radians(45)) * sqrt(2 * 9.81) * x", 8 / 15 * math.sqrt(19.62) * 2),
        (
            "exp(0.8545 * ln(x) - 1.702) + log10(100) + log(1)",
            math.exp(0.8545 * math.log(2) - 1.702) + 2,
        ),
        ("min(x, 5, 1) + max(x, 0) + abs(-x) + clip(x, 3, 4) + round(pi * x, 1)", 14.3),
        ("1 < x <= 2", 1),
        ("x == 2 and not x != 2", 1),
        ("x > 2 or x < 0", 0),
        ("5 if x >= 2 else sqrt(-x)", 5),
        ("where(x > 3, 1, 7)", 7),
        ("x +\n  x", 4),
    ],
)
def test_arithmetic(text, expected):
    assert result(text, x=2.0) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text", ["1 / (x - 2)", "log(-x)", "(-x) ** 0.5", "x ** 9 ** 9 ** 9", "sqrt(-x) > 0"]
)
def test_what_has_no_value_gives_none(text):
    assert result(text, x=2.0) is None


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        ("Se * flow_m3s", {"Se": "<0.5", "flow_m3s": 4.0}, "<2"),
        ("Se * Fe", {"Se": "<0.5", "Fe": "<4"}, "<2"),
        ("x + flow_m3s", {"x": 1.0, "flow_m3s": ">2"}, ">3"),
        ("10 - Se", {"Se": "<2"}, ">8"),
        ("1 / Se", {"Se": "<0.5"}, ">2"),
        ("0 * Se", {"Se": "<0.5"}, 0),
        ("max(Se, 3)", {"Se": "<0.5"}, 3),
        ("Se < 1", {"Se": "<0.5"}, 1),
        ("Se < 0.1", {"Se": "<0.5"}, None),
        ("x - y", {"x": ">1", "y": ">1"}, None),
        ("1 / x", {"x": "<1"}, None),
        ("sin(x)", {"x": ">1"}, None),
        (RATING, {"level_m": 0.75}, 2.5),
        (RATING, {"level_m": -0.01}, 0),
        (RATING, {"level_m": 1.2}, ">4"),
        (RATING, {"level_m": ">0.5"}, ">1"),
        ("lookup(x, [[1, 5], [2, 9]])", {"x": 0.0}, "<5"),
    ],
)
def test_a_bound_stays_a_bound_where_it_can(text, values, expected):
    assert result(text, **values) == expected


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.recursive(
        st.sampled_from(["Se", "x", "2", "-3"]),
        lambda own: (
            st.tuples(own, st.sampled_from("+-*/<"), own).map(lambda p: f"({' '.join(p)})")
            | st.tuples(st.sampled_from(["abs", "sqrt", "cos"]), own).map(lambda p: "%s(%s)" % p)  # noqa: UP031
            | own.map(lambda part: f"({part}) ** 2")
        ),
        max_leaves=5,
    ),
    st.integers(1, 499),
    st.integers(1, 500),
)
def test_a_bound_is_true_of_every_value_that_its_inputs_allow(text, under, over):
    said = result(text, Se="<5", x=">1")
    truth = result(text, Se=under / 100, x=1 + over / 100)
    if isinstance(said, str) and truth is not None:
        assert (truth - float(said[1:])) * (1 if said[0] == ">" else -1) >= -1e-9
    elif said is not None and truth is not None:
        assert truth == pytest.approx(said)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("level_m * (2 +", "at character 11, near .* was never closed"),
        ("2 * level_m ^ 1.5", r"at character 1, .* write a power with \*\*"),
        ("流量 + sqr(x)", "at character 6, .* did you mean sqrt"),
        ("sum(x)", 'as in sum\\(flow_m3s, "1d"\\)'),
        ('mean(x, "soon")', "soon"),
        ('mean(x, "500d")', "at most 400d"),
        ("lookup(x, [[1, 2], [1, 3]])", "first numbers rise"),
        ("lookup(x, [1, 2])", "as pairs"),
        ("sqrt(x, 2)", "takes 1"),
        ("x # and y", "comments"),
        ("__import__('os').system('true')", "only numbers, series"),
        ("().__class__", "name a series like"),
        ("[y for y in x]", "only numbers, series"),
        ("'text'", "only numbers, series"),
        ("+".join(["x"] * 400), "split it"),
        ("(" * 300 + "x" + ")" * 300, "nested"),
        ("x" * 30_000, "at most 20,000"),
    ],
)
def test_a_mistake_is_named_by_its_place(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)
