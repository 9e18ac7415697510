"""Plain-text tables and formulas for the report."""

from collections.abc import Iterable, Sequence

from tabulate import tabulate


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A float is a share, and is shown in percent."""
    cells = [[f"{cell:.1%}" if isinstance(cell, float) else cell for cell in row] for row in rows]
    return "\n" + tabulate(cells, headers, disable_numparse=True) + "\n"


def formula(name: str, coefficients: Iterable[float], factors: Sequence[str]) -> str:
    terms = (
        f"{value:+.3f}·[{factor}]" for value, factor in zip(coefficients, factors, strict=True)
    )
    return f"  {name} = {' '.join(terms)}"
