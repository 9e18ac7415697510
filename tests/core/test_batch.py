from itertools import pairwise

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minewater.core import packing
from minewater.core.batch import batch_of, join
from minewater.core.events import Signals
from minewater.core.inputs import Tick
from minewater.core.readings import Reading, Rejected, Reported

STATIONS, TIMES = st.sampled_from(["sump", "met", "井"]), st.floats(-1e9, 4e9)
NUMBERS = st.floats(-1e12, 1e12)
BOUNDS = st.builds("{}{:.15g}".format, st.sampled_from("<>"), NUMBERS)


@st.composite
def readings(draw):
    values = draw(st.dictionaries(st.sampled_from(["EC", "pH", "Se"]), NUMBERS | BOUNDS))
    marks = draw(st.tuples(*[st.booleans()] * 7))
    reading = Reading(draw(STATIONS), draw(TIMES), values, draw(TIMES), *marks)
    if values and draw(st.booleans()):
        name = draw(st.sampled_from(list(values)))
        reading.flags, reading.reported = {name: {"range": 4, "stuck": 3}}, {name: Reported("<1")}
        reading.sample_id = draw(st.sampled_from(["", "L-1", "L-2"]))
    return reading


SIGNALS = st.builds(
    Signals, STATIONS, TIMES, st.fixed_dictionaries({"change": NUMBERS}), st.text(max_size=2)
)
ITEMS = st.lists(readings() | SIGNALS | st.builds(Tick, TIMES) | st.just(Rejected("value", "bad")))


@given(ITEMS, st.lists(st.integers(0, 20)))
def test_a_batch_holds_just_its_items_however_it_is_cut_joined_or_stored(items, cuts):
    batch, edges = batch_of(items), [0, *sorted(cuts), len(items) + 20]
    assert list(batch) == [batch[place] for place in range(len(batch))] == items
    parts = [batch[start:end] for start, end in pairwise(edges)]
    assert [list(part) for part in parts] == [items[start:end] for start, end in pairwise(edges)]
    assert list(packing.decode(packing.encode(join(parts)))) == items
    names, numbers = batch.series()
    given_names = [name for one in items if type(one) in (Reading, Signals) for name in one.values]
    assert [names[number] for number in numbers] == given_names


@pytest.mark.parametrize("field", ["stations", "panels", "extras", "rows", "values", "bounds"])
def test_a_stored_batch_whose_arrays_do_not_fit_is_refused(field):
    (packed,) = packing.enc_hook(batch_of([Reading("sump", 1.0, {"EC": 1.0}, sample_id="L-1")]))
    setattr(packed, field, getattr(packed, field)[:-1])
    with pytest.raises(msgspec.ValidationError):
        packing.decode(msgspec.msgpack.encode([packed]))
