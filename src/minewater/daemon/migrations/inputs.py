"""Reads inputs that may have waited in the inbox, or in a topic, since before an upgrade."""

from typing import Any

from minewater.core import packing
from minewater.core.batch import Batch, batch_of
from minewater.core.readings import Reading
from minewater.core.values import name_changes
from minewater.daemon.migrations import names


def decode_inputs(stored: bytes) -> Batch[Any]:
    return with_standard_names(packing.decode(stored))


def with_standard_names(batch: Batch[Any]) -> Batch[Any]:
    if not any(map(name_changes, batch.panels)):
        return batch
    return batch_of(names.of_reading(one) if type(one) is Reading else one for one in batch)
