"""Formulas: text that is parsed once, and then worked out on arrays. No user code is run."""

from minewater.core.formula.amounts import Amount, amount_of
from minewater.core.formula.parser import Formula, Term, parse

__all__ = ["Amount", "Formula", "Term", "amount_of", "parse"]
