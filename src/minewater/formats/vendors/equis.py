"""EQuIS deliverables and exports. Their columns' names are in the vocabulary."""

from minewater.formats.header import Header
from minewater.formats.vendors.conventions import Conventions, keys_of

_LAB_SAMPLES = "ab bd bs bsd kd lb lcsd lr rb rd rm sd"  # blanks, spikes and replicates
_LAB_RESULTS = "is sc"  # internal standards and spiked compounds
_MATRICES = "wq sq so se sl ta tp aa gs"  # the lab's own water, solids, tissue and air


def conventions(header: Header) -> Conventions | None:
    if keys_of(header).isdisjoint(("syssamplecode", "sysloccode")):
        return None
    return Conventions(not_water=frozenset(f"{_LAB_SAMPLES} {_LAB_RESULTS} {_MATRICES}".split()))
