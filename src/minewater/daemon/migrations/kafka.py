"""Reads Kafka's formats 1 to 3, which held inputs one by one and whole stations in every report."""

import zlib
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct


class _Item(Struct):
    inputs: list[Raw] = []
    position: tuple[int, int, int] | None = None  # of all that it holds
    adopt: dict[str, Raw] = {}


def upgraded(body: bytes, is_snapshot: bool) -> bytes:
    """The same message in format 4, before compression."""
    if is_snapshot:
        return zlib.decompress(body)
    fields: dict[str, Any] = msgspec.msgpack.decode(body, type=dict[str, Raw])
    if outcome := fields.pop("outcome", None):
        fields |= msgspec.msgpack.decode(outcome, type=dict[str, Raw])
    if stored := fields.pop("items", None):
        items = msgspec.msgpack.decode(stored, type=list[_Item])
        fields["adopt"] = {name: state for item in items for name, state in item.adopt.items()}
        fields["inputs"] = [given for item in items for given in item.inputs]
        places = [i.position for i in items if i.position for _ in (*i.adopt, *i.inputs)]
        fields["positions"] = np.array(places, "<i8").tobytes()
    return msgspec.msgpack.encode(fields)
