"""Turns a formula's text into the series that it reads, and the steps that work it out."""

import ast
import difflib
import operator
import warnings
from collections.abc import Callable, Mapping
from functools import lru_cache, partial, reduce
from itertools import pairwise
from math import isfinite, pi
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from minewater.core.errors import quote
from minewater.core.formula.amounts import Amount, Numbers, exactly, look_up, through
from minewater.core.quantities import is_signal, quantity_name
from minewater.core.times import DAY_S, parse_duration

MOST_CHARACTERS, MOST_DEPTH, LONGEST_WINDOW_S = 20_000, 150, 400 * DAY_S
WINDOWS = {name: name for name in ("mean", "sum", "min", "max", "change")}
WINDOWS |= {"minimum": "min", "maximum": "max"}

_ZERO = -5e-324, 0.0  # a division leaps from one end to the other here


def _truth(test: Callable[..., Numbers]) -> Callable[..., Numbers]:
    """1 or 0, and no value where an argument has none."""
    return lambda *own: np.where(np.isnan(sum(map(np.abs, own))), np.nan, test(*own))


def _choose(test: Numbers, yes: Numbers, no: Numbers) -> Numbers:
    return np.where(np.isnan(test), np.nan, np.where(test, yes, no))


# Each with its number of arguments, and where it turns from rising to falling.
_FUNCTIONS: dict[str, tuple[Callable[..., Numbers], int, tuple[float, ...] | None]] = {
    **{n: (getattr(np, n), 1, _ZERO) for n in ("abs", "sqrt", "log", "log10", "exp")},
    **{n: (getattr(np, n), 1, ()) for n in ("floor", "ceil", "round", "radians", "degrees")},
    **{n: (getattr(np, n), 1, None) for n in ("sin", "cos", "tan")},
    **{f"a{n}": (getattr(np, f"arc{n}"), 1, (-1, 1)) for n in ("sin", "cos", "tan")},
    "ln": (np.log, 1, _ZERO),
    "pow": (np.power, 2, _ZERO),
    "clip": (np.clip, 3, ()),
    "where": (_choose, 3, _ZERO),
}
_OPERATORS: dict[type, Callable[..., Numbers]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: _truth(np.logical_not),
    ast.And: _truth(np.logical_and),
    ast.Or: _truth(np.logical_or),
    ast.Lt: _truth(operator.lt),
    ast.LtE: _truth(operator.le),
    ast.Gt: _truth(operator.gt),
    ast.GtE: _truth(operator.ge),
}


class Term(NamedTuple):
    """What a formula reads: a series' value at the time, or a figure over a window of it."""

    series: str  # or the text of `inner`
    station: str = ""  # if it is named
    window: str = ""
    span_s: float = 0.0
    inner: "Formula | None" = None  # for a window over more than a series


Step: TypeAlias = Callable[[Mapping[Term, Amount]], Amount]


class Formula:
    def __init__(self, text: str, tree: ast.expr, depth: int = 0) -> None:
        self.text, self._depth = text, depth
        self.places: dict[Term, str] = {}  # where in the text each is first read
        self._step = self._compile(tree)
        self.terms = tuple(self.places)
        self._is_test = isinstance(tree, ast.Compare | ast.BoolOp)

    def evaluate(self, amounts: Mapping[Term, Amount]) -> Amount:
        """Arrays or numbers. The result is NaN where it has no value, as for the log of -1."""
        with np.errstate(all="ignore"):
            found = self._step(amounts)
        if self._is_test:  # neither yes nor no
            return exactly(np.where(found.least == found.most, found.most, np.nan))
        return found

    def _compile(self, node: ast.expr) -> Step:
        self._depth += 1
        if self._depth > MOST_DEPTH:
            raise self._error(node, f"over {MOST_DEPTH} steps deep: split it into two formulas")
        step = self._step_of(node)
        self._depth -= 1
        return step

    def _step_of(self, node: ast.expr) -> Step:
        match node:
            case ast.Constant(int() | float() as number) if abs(number) < 1e300:
                return partial(_constant, exactly(np.float64(number)))
            case ast.Name("pi"):
                return partial(_constant, exactly(np.float64(pi)))
            case ast.Name() | ast.Attribute() | ast.Subscript():
                return self._read(node, self._series(node))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _apply(_OPERATORS[type(op)], self._compile(left), self._compile(right))
            case ast.BinOp(op=ast.BitXor()):
                raise self._error(node, "write a power with **, as in level_m ** 1.5")
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _apply(_OPERATORS[type(op)], self._compile(operand))
            case ast.BoolOp(op, values):
                return self._fold(node, _OPERATORS[type(op)], list(map(self._compile, values)))
            case ast.Compare(left, ops, others):
                sides = pairwise(map(self._compile, (left, *others)))
                tests = [self._compare(node, op, *own) for op, own in zip(ops, sides, strict=True)]
                return self._fold(node, _OPERATORS[ast.And], tests)
            case ast.IfExp(test, yes, no):
                return _apply(_choose, *map(self._compile, (test, yes, no)))
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(node, name, arguments)
        raise self._error(node, "a formula has only numbers, series, operators and functions")

    def _fold(self, node: ast.expr, function: Callable[..., Numbers], steps: list[Step]) -> Step:
        if self._depth + len(steps) > MOST_DEPTH:
            raise self._error(node, f"over {MOST_DEPTH} parts: split it into two formulas")
        return reduce(partial(_apply, function), steps)

    def _compare(self, node: ast.expr, op: ast.cmpop, left: Step, right: Step) -> Step:
        if isinstance(op, ast.Eq | ast.NotEq):
            test = _OPERATORS[ast.Not] if isinstance(op, ast.Eq) else _truth(np.not_equal)
            zero = [] if isinstance(op, ast.Eq) else [partial(_constant, exactly(0.0))]
            return _apply(test, _apply(np.subtract, left, right), *zero)
        if type(op) not in _OPERATORS:
            raise self._error(node, "compare with <, <=, >, >=, == or !=")
        return _apply(_OPERATORS[type(op)], left, right)

    def _call(self, node: ast.expr, name: str, arguments: list[ast.expr]) -> Step:
        match arguments:
            case [inner, ast.Constant(str() as span)] if name in WINDOWS:
                return self._window(node, WINDOWS[name], inner, span)
            case [_, _, *_] if WINDOWS.get(name) in ("min", "max"):
                extreme = np.minimum if WINDOWS[name] == "min" else np.maximum
                return self._fold(node, extreme, list(map(self._compile, arguments)))
            case [x, table] if name == "lookup":
                rows, step = self._table(table), self._compile(x)
                return lambda amounts: look_up(*rows, step(amounts))
            case [x, ast.Constant(int() as digits)] if name == "round" and digits < 16:
                return _apply(partial(np.round, decimals=digits), self._compile(x))
        if name in WINDOWS:
            raise self._error(node, f'give it a series and a window, as in {name}(flow_m3s, "1d")')
        if name in ("lookup", "at"):
            example = "lookup(level_m, [[0, 0], [1, 2]])" if name == "lookup" else 'at("a").pH'
            raise self._error(node, f"write it like {example}")
        if name not in _FUNCTIONS:
            known = [*_FUNCTIONS, *WINDOWS, "lookup", "at"]
            close = difflib.get_close_matches(name.lower(), known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(sorted(known))}"
            raise self._error(node, f"no function is called {quote(name)}: {hint}")
        function, count, turns = _FUNCTIONS[name]
        if len(arguments) != count:
            raise self._error(node, f"{name} takes {count} in its brackets, not {len(arguments)}")
        return _apply(function, *map(self._compile, arguments), turns=turns)

    def _window(self, node: ast.expr, window: str, inner: ast.expr, span: str) -> Step:
        try:
            span_s = parse_duration(span)
        except ValueError as error:
            raise self._error(node, str(error)) from None
        if not 0 < span_s <= LONGEST_WINDOW_S:
            raise self._error(node, "a window must be longer than zero, and at most 400d")
        own = Formula(self.text, inner, self._depth)
        if not own.terms:
            raise self._error(node, "there is no series in this window")
        if isinstance(inner, ast.Name | ast.Attribute | ast.Subscript):
            return self._read(inner, own.terms[0]._replace(window=window, span_s=span_s))
        return self._read(node, Term(f"({ast.unparse(inner)})", "", window, span_s, own))

    def _table(self, node: ast.expr) -> tuple[list[float], list[float]]:
        try:
            rows: Any = ast.literal_eval(node)
            xs, ys = ([float(cell) for cell in own] for own in zip(*rows, strict=True))
        except (ValueError, TypeError, OverflowError):
            raise self._error(node, "write a table as pairs: [[0, 0], [0.5, 0.2]]") from None
        if len(xs) < 2 or not all(map(isfinite, xs + ys)) or any(a >= b for a, b in pairwise(xs)):
            raise self._error(node, "a table needs two pairs or more, whose first numbers rise")
        return xs, ys

    def _series(self, whole: ast.expr) -> Term:
        node, parts, station = whole, list[str](), ""
        while isinstance(node, ast.Attribute):
            parts, node = [node.attr, *parts], node.value
        match node:
            case ast.Subscript(base, ast.Constant(str() as name)) if not parts:
                node, parts = base, [name]
            case ast.Name(name):
                parts = [name, *parts]
        match node:
            case ast.Call(ast.Name("at"), [ast.Constant(str() as station)], []) if station:
                pass
            case _ if not isinstance(node, ast.Name) or isinstance(whole, ast.Subscript):
                raise self._error(whole, 'name a series like pH, at("a").pH or at("a")["Pump 1"]')
        name = ".".join(parts)
        try:
            return Term(name if is_signal(name) else quantity_name(name), station)
        except ValueError as error:
            raise self._error(whole, str(error)) from None

    def _read(self, node: ast.expr, term: Term) -> Step:
        self.places.setdefault(term, self._place(node))
        return operator.itemgetter(term)

    def _place(self, node: ast.expr) -> str:
        column = len(self.text.encode()[: node.col_offset].decode()) + 1
        return f"at character {column}, {quote(ast.get_source_segment(self.text, node))}"

    def _error(self, node: ast.expr, why: str) -> ValueError:
        return ValueError(f"{self._place(node)}: {why}")


@lru_cache(maxsize=4096)
def parse(text: str) -> Formula:
    """Raises ValueError, with the place and the cause."""
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"a formula may have at most {MOST_CHARACTERS:,} characters")
    text = " ".join(line.strip() for line in text.strip().splitlines())
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval")
    except SyntaxError as error:
        at = min(error.offset or len(text), len(text))
        near = quote(text[max(at - 12, 0) : at + 12])
        raise ValueError(f"at character {at}, near {near}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise ValueError("it is nested too deeply: split it into two formulas") from None
    if "#" in text[len(text.encode()[: tree.body.end_col_offset].decode()) :]:
        raise ValueError("a # would hide the rest of the formula: put comments outside its quotes")
    return Formula(text, tree.body)


def _constant(amount: Amount, _: object) -> Amount:
    return amount


def _apply(
    function: Callable[..., Numbers], *steps: Step, turns: tuple[float, ...] | None = _ZERO
) -> Step:
    return lambda amounts: through(function, [step(amounts) for step in steps], turns)
