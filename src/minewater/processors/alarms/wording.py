"""Why an alarm raised or cleared, in words."""

from collections.abc import Sequence

from msgspec.structs import replace

from minewater.core.events import LEVELS, Cause, Doubt
from minewater.core.quantities import RARE, UNUSUAL, is_share, is_signal
from minewater.core.times import format_duration
from minewater.core.words import say, series_name
from minewater.processors.findings import Remark
from minewater.site.rules import Rule

# The signals that are only 1 or 0, and so have a sentence for each.
SWITCHES = (
    "change",
    RARE,
    "surge",
    "freshet",
    "flow.gap",
    "source.intrusion",
    "source.unknown",
    UNUSUAL,
)


def graded(rule: Rule, remark: Remark) -> Rule:
    """The rule at the remark's level, if that is worse than its own."""
    level = max(rule.level, remark.level or rule.level, key=LEVELS.index)
    return rule if level == rule.level else replace(rule, level=level)


def with_doubts(message: str, *doubts: Doubt | None) -> str:
    told = (doubt for doubt in doubts if doubt not in (None, "partial"))
    why = "; ".join(say(f"doubt-{doubt}") for doubt in dict.fromkeys(told))
    return say("aside", what=message, why=why) if why else message


def explain(causes: Sequence[Cause], raised: bool) -> str:
    message = "; ".join(_explain(cause, raised) for cause in causes)
    return with_doubts(message, *(cause.doubt for cause in causes))


def _explain(cause: Cause, raised: bool) -> str:
    if cause.kind == "value" and cause.signal in SWITCHES:
        text = say(f"{'on' if cause.value else 'off'}-{cause.signal}")
        return say("at-station", station=cause.station, what=text) if cause.station else text
    name, shown, limit = cause.display.name, cause.shown, f"{cause.shown_limit:g}"
    if is_signal(cause.signal):
        name = series_name(cause.signal)
    if is_share(cause.signal) and cause.kind == "value" and not isinstance(cause.value, str):
        shown, limit = f"{100 * float(shown):.6g}%", f"{100 * cause.limit:g}%"
    amount = f"{shown} {cause.display.unit}".strip()
    code = "value-at" if cause.station else "value"
    text = say(code, name=name, station=cause.station, amount=amount)
    span = format_duration(cause.span_s or 0)
    match cause.kind:
        case "count":
            count = f"{cause.figure:g}"
            return say(
                f"count-{cause.side}", what=text, count=count, among=cause.among, limit=limit
            )
        case "rate":
            text = say("rate", what=text, change=f"{cause.shown_figure:+.4g}", span=span)
        case "ratio":
            text = say("ratio", what=text, ratio=f"{cause.figure:.3g}", span=span)
    return say(cause.side, what=text, limit=limit) if raised else text
