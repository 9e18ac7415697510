from tests.support.daemon import cli

SITE = """
[site]
name = "Test"
[stations.outfall]
[[limits]]
stations = ["outfall"]
"""


def checked(folder, limit):
    (folder / "site.toml").write_text(SITE + limit)
    return cli("check", folder).stderr


def test_check_names_a_limit_that_no_result_may_reach(tmp_path):
    assert "limits #1: sulfte is not a standard" in checked(
        tmp_path, 'signal = "sulfte"\nmaximum = 9'
    )
    assert "limits" not in checked(tmp_path, 'signal = "Sulfate"\nmaximum = 9')


def test_check_asks_for_the_unit_of_a_formula_on_a_trace_substance(tmp_path):
    limit = 'signal = "Cu"\nmaximum = "hardness / 10{}"'
    assert "is taken to give mg/L" in checked(tmp_path, limit.format(""))
    assert "limits" not in checked(tmp_path, limit.format(" ug/L"))
