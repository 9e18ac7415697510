"""A batch as MessagePack, for the state folder and for Kafka."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from minewater.core.batch import ABOVE, ROW, SIGNALS, Batch, Extra, Item, Panel, batch_of


class Packed(Struct, tag="batch"):
    """A batch as it is stored."""

    stations: list[str]
    panels: list[Panel]
    extras: list[Extra]
    rows: bytes
    values: bytes
    bounds: bytes
    flags: bytes
    others: list[tuple[int, Item]]


def enc_hook(batch: Batch[Item]) -> list[Packed]:
    """For msgspec. A batch is stored as a list that holds one Packed."""
    arrays = batch.rows, batch.values, batch.bounds, batch.flags
    rows, values, bounds, flags = (array.tobytes() for array in arrays)
    names = batch.stations, batch.panels, batch.extras
    return [Packed(*names, rows, values, bounds, flags, batch.others)]


def dec_hook(_: type[Any], stored: Any) -> Batch[Any]:
    return _unpacked(msgspec.convert(stored, list[Item | Packed]))


encode = msgspec.msgpack.Encoder(enc_hook=enc_hook).encode
_decode = msgspec.msgpack.Decoder(list[Item | Packed]).decode


def decode(stored: bytes) -> Batch[Any]:
    return _unpacked(_decode(stored))


def _unpacked(stored: list[Any]) -> Batch[Any]:
    """A list of the items themselves is a batch too."""
    if len(stored) != 1 or not isinstance(packed := stored[0], Packed):
        return batch_of(stored)
    try:
        rows = np.frombuffer(bytearray(packed.rows), ROW)
        values = np.frombuffer(bytearray(packed.values), np.float64)
        bounds = np.frombuffer(bytearray(packed.bounds), np.uint8)
        flags = np.frombuffer(bytearray(packed.flags), np.uint16)
    except ValueError as error:
        raise msgspec.ValidationError(f"a batch is cut short: {error}") from None
    names = packed.stations, packed.panels, packed.extras
    batch = Batch(*names, rows, values, bounds, flags, packed.others)
    # Compiled code checks no index.
    limits = zip(ROW.names or (), (*(len(own) for own in names), 2 * SIGNALS), strict=False)
    places = [0, *(at for at, _ in batch.others), len(rows)]
    if (
        any((rows[column].astype(np.uint32) >= limit).any() for column, limit in limits)
        or not batch.starts[-1] == len(values) == len(bounds) == len(flags)
        or (bounds > ABOVE).any()
        or places != sorted(places)
    ):
        raise msgspec.ValidationError("a batch's arrays do not fit each other")
    return batch
