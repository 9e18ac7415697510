import pytest

from minewater.core.errors import UserError
from tests.support.timeline import make_site

HEAD = '[stations.outfall]\n[stations.weir]\nmeasures = ["Cu"]\n[[limits]]\n'
SELENIUM = HEAD + 'stations = ["outfall"]\nsignal = "Selenium, total"\n'


def test_a_limit_takes_any_spelling_and_unit_and_sets_how_it_is_shown():
    site = make_site(SELENIUM + 'maximum = "100 ug/L"\nannual_load = "0.2 t"')
    (limit,) = site.limits
    assert (limit.signal, limit.maximum.number, limit.annual_load_kg) == ("Se_total", 0.1, 200)
    assert site.display("Se_total").unit == "µg/L" and "flow_m3s" in site.watched


@pytest.mark.parametrize(
    ("text", "scale"),
    [
        ("0.5 * hardness ug/L", 0.001),
        ("2*hardness/Ca mg/L", 1),
        ("min(Hardness, 400) / 8 mg/L", 1),
        ("20 if hardness > 100 else 10 ug/L", 0.001),
    ],
)
def test_a_formula_is_in_the_unit_that_follows_it(text, scale):
    (limit,) = make_site(SELENIUM + f'maximum = "{text}"').limits
    assert limit.maximum.number == scale and limit.inputs[0] == "hardness"


def test_a_major_ions_formula_with_no_unit_is_in_the_standard_one():
    (limit,) = make_site(
        SELENIUM.replace("Selenium, total", "SO4") + 'maximum = "2*hardness"'
    ).limits
    assert limit.maximum.number == 1 and limit.inputs[0] == "hardness"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SELENIUM, "give one of maximum"),
        (SELENIUM + "maximum = 100", 'maximum = "100 ug/L"'),
        (SELENIUM + 'maximum = "100 m3/h"', "cannot be in"),
        (SELENIUM + 'maximum = "1,5 mg/L"', "is no limit"),
        (SELENIUM + 'maximum = "1 mg/L"\nminimum = "2 mg/L"', "is above"),
        (SELENIUM + 'maximum = "hardness ^ 2"', "with **"),
        (SELENIUM + "maximum = 'mean(hardness, \"3d\")'", "the same sample"),
        (SELENIUM + 'maximum = "-1 mg/L"', "cannot be negative"),
        (SELENIUM + 'maximum = "1 mg/L"\nflow = "level_m"', "is not a flow"),
        (SELENIUM + 'maximum = "1 mg/L"\nnon_detects = "full"', '"half", "zero" or "limit"'),
        (SELENIUM + "annual_load = 120", 'like "120 kg"'),
        (SELENIUM + 'monthly_mena = "1 mg/L"', "did you mean"),
        (SELENIUM + 'sample_every = "7d"\nseason = ["5-1", "09-31"]', "first and last day"),
        (HEAD + 'stations = ["outfal"]\nsignal = "pH"\nmaximum = 9', "did you mean"),
        (HEAD + 'stations = ["outfall"]\nsignal = "pH"\nmaximum = nan', "finite"),
        (HEAD + 'stations = ["outfall"]\nsignal = "pH"\nannual_load = "1 kg"', "no load"),
        (HEAD + 'stations = ["weir"]\nsignal = "Cu"\nmaximum = "hardness ug/L"', "add hardness"),
        ("[stations.a]\n[[report.storages]]\nnormal_inflow = 300", "its unit"),
        ('[stations.a]\n[[report.storages]]\nstations = ["a"]', "has no storage"),
    ],
)
def test_a_mistake_names_its_table_and_its_fix(text, message):
    with pytest.raises(UserError, match=r"(limits|storages) #1") as caught:
        make_site(text)
    assert message in str(caught.value)
