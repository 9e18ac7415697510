"""What a stage may say about a row, besides arrays of `Answers`."""

from collections.abc import Mapping
from typing import NamedTuple

from minewater.core.events import Cause, Doubt, Level, Signals
from minewater.core.quantities import Value


class Remark(NamedTuple):
    """A stage's words for the alarm of a built-in rule on its signal.

    The rule still decides when it raises and clears. While it stands, its message follows these.
    """

    message: str
    level: Level | None = None  # if worse than the rule's own. A rise in level calls people again
    is_news: bool = False  # so does this
    cause: Cause | None = None  # the figure that the signal stands for, which the alarm then shows


class Finding(NamedTuple):
    """Signals that a row led to, which may be of another station or time.

    They go to the record and to the rules, and are the station's latest under `part`.
    """

    part: str
    signals: Signals  # of one model. With no values, the record gets no row
    doubts: Mapping[str, Doubt] = {}
    remarks: Mapping[str, Remark] = {}  # by rule
    for_rules: Mapping[str, Value] = {}  # what only they see, such as a 0 that is not worth keeping
