"""A station's latest signals, kept as the models' newest answers.

Two parts keep their own time, and lie over their model's answer. A gauging's verdict stays up
though the weather moves on. A sonde's word on an intrusion hides nothing else that a lab found.
"""

from collections.abc import Callable
from typing import TypeAlias

from msgspec.structs import replace

from minewater.core.events import Signals
from minewater.core.quantities import is_about_intrusion, model_of
from minewater.models.flow.estimate import UNEXPLAINED

Answers: TypeAlias = dict[str, Signals]  # by model, or by one of these:
VERDICT, INTRUSION = "verdict", "intrusion"


def show(answers: Answers, part: str, signals: Signals) -> bool:
    """Make an answer the current one, unless that is newer. What it lacks is not left showing."""
    if newest := part not in answers or signals.time >= answers[part].time:
        answers[part] = signals
    return newest


def show_flow(answers: Answers, signals: Signals) -> None:
    show(answers, "flow", signals)
    if UNEXPLAINED in signals.values:
        show(answers, VERDICT, _only(signals, UNEXPLAINED.__eq__))


def show_source(answers: Answers, signals: Signals, sonde_only: bool) -> None:
    if not sonde_only:
        if show(answers, "source", signals):
            answers.pop(INTRUSION, None)
    elif signals.time >= answers.get("source", signals).time:
        show(answers, INTRUSION, _only(signals, is_about_intrusion))


def show_accepted(answers: Answers, rule_id: str) -> None:
    """An operator has called normal what a model found."""
    if rule_id == "unexplained-flow" and (shown := answers.get(VERDICT)):
        answers[VERDICT] = replace(shown, values={UNEXPLAINED: 0.0})
    if rule_id == "intrusion" and (shown := answers.get(INTRUSION) or answers.get("source")):
        answers[INTRUSION] = replace(shown, values={"source.intrusion": 0.0}, note="")


def keep_only(answers: Answers, offered: tuple[str, ...]) -> Answers:
    """Those signals that the station's models still give, with their notes."""
    kept = {part: _only(answer, offered.__contains__) for part, answer in answers.items()}
    return {
        part: replace(answer, note=answers[part].note)
        for part, answer in kept.items()
        if any(model_of(name) != "change" or part == "change" for name in answer.values)
    }


def by_name(answers: Answers) -> dict[str, tuple[float, float]]:
    """Each signal's time and value."""
    signals: dict[str, tuple[float, float]] = {}
    for part in ("source", INTRUSION, "flow", VERDICT, "change"):
        if answer := answers.get(part):
            if part == INTRUSION:
                signals = {n: shown for n, shown in signals.items() if not is_about_intrusion(n)}
            signals |= {name: (answer.time, value) for name, value in answer.values.items()}
    return signals


def from_format_1(signals: dict[str, tuple[float, float]], notes: dict[str, str]) -> Answers:
    """Format 1 stored each signal by itself."""
    answers: Answers = {}
    for name, (time, value) in signals.items():
        part = INTRUSION if is_about_intrusion(name) else model_of(name)
        answers.setdefault(part, Signals("", time, {}, notes.get(part, ""))).values[name] = value
    return answers


def _only(signals: Signals, wanted: Callable[[str], bool]) -> Signals:
    values = {name: value for name, value in signals.values.items() if wanted(name)}
    return Signals(signals.station, signals.time, values)
