"""Reads a station's state, of any format."""

import msgspec

from minewater.processors.state import StationState

decode_state = msgspec.msgpack.Decoder(StationState).decode
decode_states = msgspec.msgpack.Decoder(dict[str, StationState]).decode


def state_of(stored: msgspec.Raw) -> StationState:
    """One that lies inside a Kafka message."""
    return decode_state(stored)
