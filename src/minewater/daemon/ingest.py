"""From a JSON body, posted or on the readings topic, to inputs and an answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from minewater.core.gate import Gate, decode_json
from minewater.core.inputs import Input
from minewater.core.readings import Rejected
from minewater.core.words import say

MAX_BODY_BYTES = 16 * 2**20
MAX_READINGS = 100_000
MAX_OBJECTS = 5 * MAX_READINGS  # each takes some 70 bytes of memory, for 3 of JSON
MAX_LISTED = 1000
ARRAYS_FROM_BYTES = 4000  # a few readings are quicker one by one


@dataclass
class Intake:
    inputs: Sequence[Input] = ()
    accepted: int = 0
    rejected: list[dict[str, Any]] = field(default_factory=list)
    status: int = 422

    @classmethod
    def refusal(cls, status: int, rejection: Rejected) -> "Intake":
        return cls([rejection], 0, [{"reason": rejection.reason}], status)

    def answer(self) -> dict[str, Any]:
        return {
            "accepted": self.accepted,
            "rejected": self.rejected[:MAX_LISTED],
            "rejected_count": len(self.rejected),
        }


def too_large(now: float) -> Intake:
    reason = say("request-too-large", mib=MAX_BODY_BYTES >> 20, most=MAX_READINGS)
    return Intake.refusal(413, Rejected("size", reason, received=now))


def take(body: bytes, gate: Gate, now: float) -> Intake:
    if body.count(b"{") + body.count(b"[") > MAX_OBJECTS:
        return too_large(now)
    if len(body) >= ARRAYS_FROM_BYTES and (batch := gate.admit_plain(body)):
        return Intake(batch, len(batch), [], 200) if len(batch) <= MAX_READINGS else too_large(now)
    try:
        document = decode_json(body)
    except ValueError as error:
        return Intake.refusal(422, Rejected("format", str(error), received=now))
    records = document if isinstance(document, list) else [document]
    if len(records) > MAX_READINGS:
        return too_large(now)

    inputs: list[Input] = []
    intake = Intake(inputs)
    for index, (reading, rejection) in enumerate(gate.admit_all(records)):
        if reading:
            inputs.append(reading)
            intake.accepted += 1
            intake.status = 200
        if rejection:
            inputs.append(rejection)
            intake.rejected.append({"index": index, "reason": rejection.reason})
    return intake
