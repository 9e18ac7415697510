"""The signals of a limit, the built-in rules that raise on them, and their words."""

from collections.abc import Iterator, Mapping
from datetime import tzinfo
from math import floor, log10
from typing import Literal, NamedTuple

from msgspec.structs import replace

from minewater.core.events import Cause, Doubt
from minewater.core.quantities import Value
from minewater.core.series.display import Display
from minewater.core.times import format_duration, format_time
from minewater.core.words import say
from minewater.processors.permit.calendar import month_name
from minewater.processors.permit.results import Tally
from minewater.site.built_in import LIMIT, LIMIT_NEAR, LIMIT_UNJUDGED, SAMPLE_DUE, SAMPLE_MISSED
from minewater.site.permit import KINDS, Limit
from minewater.site.rules import Rule

# Each aspect of a limit has a signal, `limit.NAME.ASPECT`, which is 1 or 0, and a rule on that.
RULE_OF = {
    **dict.fromkeys((*KINDS, "annual_load"), LIMIT),
    **dict.fromkeys(("mean_near", "load_near"), LIMIT_NEAR),
    **dict.fromkeys(("unjudged", "load_unjudged"), LIMIT_UNJUDGED),
    "due": SAMPLE_DUE,
    "missed": SAMPLE_MISSED,
}
OF_A_SAMPLE = "maximum", "minimum"  # the rest are about all that is known so far

OVER, NOW_OVER, NEAR, WITHIN = "period-over", "period-now-over", "period-near", "period-within"
MOST_IN_WORDS = 9  # samples

_RESULTS = {
    "maximum": ("within-maximum", "over-maximum"),
    "minimum": ("within-minimum", "under-minimum"),
}


class Statement(NamedTuple):
    """A signal's value. One that is dated ahead takes effect then, unless a 0 comes first."""

    aspect: str
    time: float
    holds: bool
    message: str
    cause: Cause | None = None
    doubt: Doubt | None = None
    is_news: bool = False


def aspects(limit: Limit) -> list[str]:
    return [
        *limit.thresholds,
        *["mean_near"] * bool(limit.monthly_mean),
        *["annual_load", "load_near", "load_unjudged"] * bool(limit.annual_load_kg),
        *["due", "missed"] * bool(limit.sample_every),
        "unjudged",
    ]


def signal_of(name: str, aspect: str) -> str:
    return f"limit.{name}.{aspect}"


def key_of(name: str, aspect: str) -> str:
    """Of its alarm. Each has its own, so that one limit never hides or clears another."""
    return f"{RULE_OF[aspect]}\n{name} {aspect}"


def rules_of(
    name: str, limit: Limit, built_in: Mapping[str, Rule]
) -> Iterator[tuple[Rule, tuple[str, str] | None]]:
    """Each with what `no-signal` says if it never hears anything, where nothing else would."""
    for aspect in aspects(limit):
        if kind := built_in.get(RULE_OF[aspect]):
            rule = replace(kind, signal=signal_of(name, aspect), above=0.5)
            rule.id, rule.signal = key_of(name, aspect), signal_of(name, aspect)
            is_awaited = aspect == "unjudged" and not (limit.sample_every or limit.season)
            yield rule, (LIMIT, limit.signal) if is_awaited else None


class Words(NamedTuple):
    display: Display
    shown_in: str | None
    zone: tzinfo

    def amount(self, value: Value, limit: float | None = None) -> str:
        return f"{self.display.text(value, limit)} {self.display.unit}".strip()

    def when(self, time: float) -> str:
        return format_time(time, self.zone)[:16].replace("T00:00", "").replace("T", " ")

    def cause(self, name: str, time: float, value: Value, kind: str, limit: float) -> Cause:
        side: Literal["above", "below"] = "below" if kind == "minimum" else "above"
        return Cause(name, time, value, side, limit, shown_in=self.shown_in)

    def result(self, cause: Cause, kind: str, exceeds: bool) -> str:
        amount, limit = self.amount(cause.value, cause.limit), self.amount(cause.limit)
        code = _RESULTS[kind][exceeds]
        return say(code, name=cause.signal, amount=amount, when=self.when(cause.time), limit=limit)

    def month(self, month: int, tally: Tally, how: str) -> str:
        """`how` is the code of a phrase about a period."""
        count, mean = round(tally.results), self.amount(tally.mean, tally.limit)
        about = {"name": self.display.name, "period": month_name(month)}
        if tally.limits:
            opening = say(how, limit=self.amount(tally.limit), **about)
        else:
            opening = say("period-unknown", **about)
        if 0 < count <= MOST_IN_WORDS:
            return opening + " " + say("mean-of-few", mean=mean, samples=say(f"samples-{count}"))
        return opening + " " + say("mean-of-many", mean=mean, count=f"{count:,}")

    def advice(self, tally: Tally, more: int, is_logged: bool) -> str:
        """What would meet the limit."""
        if not is_logged and tally.room() > 0:
            return " " + say("next-under", value=self._at_most(tally.room()))
        if more and tally.room(more) > 0:
            code = "rest-under" if is_logged else "due-under"
            return " " + say(code, count=more, value=self._at_most(tally.room(more)))
        return ""

    def load(self, year: int, load_kg: float, limit_kg: float, how: str) -> str:
        opening = say(how, name=self.display.name, limit=f"{limit_kg:,.9g} kg", period=year)
        return opening + " " + say("load-so-far", load=f"{float(f'{load_kg:.4g}'):,.9g}")

    def sample(self, how: str, due: float, every_s: float, last: float | None) -> str:
        span = format_duration(every_s)
        if last is None:
            before = say("sample-none", span=span)
        else:
            before = say("sample-last", when=self.when(last), span=span)
        return f"{say(how, name=self.display.name, when=self.when(due))} {before}"

    def _at_most(self, value: float) -> str:
        shown = float(f"{self.display.number(value):.8g}")
        step = 10.0 ** (floor(log10(abs(shown) or 1)) - 2)
        return f"{floor(shown / step + 1e-6) * step:.6g}"
