"""Whatever the input, each parser gives readings or a clear error."""

import json
from contextlib import suppress
from datetime import UTC

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minewater.core.errors import UserError
from minewater.core.gate import Gate
from minewater.core.values import parse_values
from minewater.formats.dates import Dates
from minewater.formats.json_lines import json_lines
from minewater.formats.names import meaning
from minewater.formats.numbers import Numbers
from minewater.formats.open_meteo import records
from minewater.formats.payload import Translator
from minewater.formats.samples import read_samples
from minewater.site.hints import Hints

SEEDS = {
    "bare": "",
    "wide": "date,time,Ca,Ca flag,Flow,unit\n2026-03-02,06:00,1.5,,2,L/s\n"
    "3/25/2026,0700,<1,T,3,cfs\n",
    "semicolons": "Title\nTime (LST);EC;pH\n;mS/cm;\nLOR;1;1\n25.03.2026 06:00;1,5;ND\n",
    "long": "Well,Date,Analyte,Result,Unit,LOR,Prefix\na,2026-03-02,Calcium,ND,ug/L,5,<\n",
    "crosstab": ",,Sample Date:,25/01/2026\n,,Site:,a\nAnalyte,Unit,LOR,\nDissolved\nCa,mg/L,1,2\n",
    "toa5": '"TOA5","a"\n"TIMESTAMP","AirTC"\n"TS","Deg F"\n"","Avg"\n"2026-03-02 06:00:00",1\n',
    "wsc": "ID,PARAM,Date,Value,SYM\n05A,1,1968/01/01,4.64,B\n",
    "two tables": "Site: a\ntime,Cl\n2026-03-02 23:30,1\n2026-03-02,2\n\n"
    "Site: b\ntime,Hole,Ca\n,,ug/L\n"
    "2026-03-03 06:00,H1,2\nTotal,,2\n",
    "days": "Year,DOY,Rain (mm),Days of accumulation\n2026,100,9,3\n",
    "rdb": "# a\nagency_cd\tsite_no\tdatetime\t1_00060\t1_00060_cd\n5s\t15s\t20d\t14n\t10s\n"
    "USGS\t01\t2026-03-02\t5\tP\n",
    "xle": "<Body_xle><Ch1_data_header><Identification>pH</Identification></Ch1_data_header>"
    "<Data><Log><Date>2026/03/02</Date><Time>06:00</Time><ch1>7</ch1></Log></Data></Body_xle>",
    "json": '{"station": "a", "time": "2026-03-02", "values": {"Ca": 1}}\n' * 2,
    "open-meteo": "latitude,longitude,elevation,utc_offset_seconds,\n1,2,3,0\n\n"
    "time,rain (mm)\n2026-03-02,1\n",
}
PIECES = [
    *',,;\n\n\r"./-<: 01239()[]{}é年\t',
    "date",
    "time",
    "Ca",
    "2026-03-02",
    "1/2/2026",
    "24:00",
]
PIECES += ["e999", "9" * 20, " as ", "mg/L", "UTC+99", "ND", "²", "٣", "station", "Total", "0000"]
TEXT = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)


@pytest.mark.parametrize("kind", SEEDS)
@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 160), st.integers(0, 9), TEXT), max_size=4), st.booleans())
def test_a_damaged_file(read, blocks, tmp_path, kind, edits, bulk):
    blocks(2**16, bulk)
    text = SEEDS[kind]
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    try:
        whole = read(text)
        assert whole.readings or whole.rejected
        assert len(json_lines(whole.readings, UTC).splitlines()) == len(whole.readings)
    except UserError as error:
        assert "sump.csv" in str(error)
        assert edits or not text
    with suppress(UserError):
        read_samples(tmp_path / "sump.csv")


@given(st.dictionaries(TEXT | st.sampled_from(["Flow (L/s)", "alkalinity as CaCO3"]), JSON), TEXT)
def test_any_payload_and_any_unit(raw, unit):
    kept = parse_values(*Translator(Hints()).for_gate(raw)).values
    json.dumps(kept, allow_nan=False)
    found = meaning("Cl", unit, Hints())
    assert found.name == "Cl" or found.remark


@given(st.sampled_from(["utc_offset_seconds", "time", "rain", "hourly_units", "current"]), JSON)
def test_a_damaged_weather_reply(key, junk):
    hourly = {"time": ["2026-03-02T00:00"], "rain": [1]}
    reply = {"utc_offset_seconds": 0, "hourly_units": {"rain": "mm"}, "hourly": hourly}
    (hourly if key in hourly else reply)[key] = [junk] if key in hourly else junk
    with suppress(UserError):
        assert all(any(Gate(UTC).admit(record)) for record in records(reply, "met", None))


@given(st.integers(0, 10**11), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_number_comes_back_however_it_is_grouped(hundredths, marks):
    written = f"{hundredths / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert Numbers(None).read(written) == hundredths / 100


@given(
    st.dates().filter(lambda day: day.year > 1800),
    st.sampled_from(
        [("%d/%m/%Y", "dmy"), ("%m-%d-%Y", "mdy"), ("%Y.%m.%d", "dmy"), ("%d %b %Y", "mdy")]
    ),
)
def test_a_date_comes_back_in_the_order_given(day, form):
    assert Dates(form[1]).iso(day.strftime(form[0])) == day.isoformat()
