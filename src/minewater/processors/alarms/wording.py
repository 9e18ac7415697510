"""Why an alarm raised or cleared, in words."""

from collections.abc import Sequence

from msgspec.structs import replace

from minewater.core.events import LEVELS, Cause, Doubt
from minewater.core.times import format_duration
from minewater.processors.findings import Remark
from minewater.site.rules import Rule

DOUBTS: dict[Doubt | None, str] = {
    "failed": "the sensor may have failed",
    "late": "it came after newer readings: a backlog, or a clock that is wrong",
    "undated": "the broker had kept it, and its age is unknown",
    "fast-clock": "it is stamped in the future, so the sender's clock is wrong",
    "slow-clock": "it is new but stamped in the past: the clock is wrong, or it was amended",
    "no-forecast": "weather or its forecast is missing, so it assumes usual weather",
    "usual-weather": "it assumes usual weather",
}


def graded(rule: Rule, remark: Remark) -> Rule:
    """The rule at the remark's level, if that is worse than its own."""
    level = max(rule.level, remark.level or rule.level, key=LEVELS.index)
    return rule if level == rule.level else replace(rule, level=level)


def explain(causes: Sequence[Cause], raised: bool) -> str:
    doubts = "; ".join(dict.fromkeys(DOUBTS[c.doubt] for c in causes if c.doubt in DOUBTS))
    return "; ".join(_explain(cause, raised) for cause in causes) + f" ({doubts})" * bool(doubts)


def _explain(cause: Cause, raised: bool) -> str:
    where = f" at {cause.station}" if cause.station else ""
    text = f"{cause.display.name}{where} is {cause.shown} {cause.display.unit}".strip()
    limit, span = f"{cause.side} {cause.shown_limit:g}", format_duration(cause.span_s or 0)
    match cause.kind:
        case "count":
            return f"{text}, and {cause.figure:g} of the last {cause.among} were {limit}"
        case "rate":
            text += f", a change of {cause.shown_figure:+.4g} in {span}"
        case "ratio":
            text += f", {cause.figure:.3g} times its usual level over {span}"
    return f"{text}, {limit}" if raised else text
