from tests.support.daemon import cli

SITE = """
[site]
name = "Test"
[stations.outfall]
[[limits]]
stations = ["outfall"]
"""


def checked(folder, limit, ok=True):
    (folder / "site.toml").write_text(SITE + limit)
    return cli("check", folder, ok=ok).stderr


def test_check_names_a_limit_that_no_result_may_reach(tmp_path):
    assert "limits #1: sulfte is not a standard" in checked(
        tmp_path, 'signal = "sulfte"\nmaximum = 9'
    )
    assert "limits" not in checked(tmp_path, 'signal = "Sulfate"\nmaximum = 9')


def test_a_formula_on_a_trace_substance_is_refused_without_its_unit(tmp_path):
    limit = 'signal = "Cu"\nmaximum = "hardness / 10{}"'
    assert "end it with mg/L or ug/L" in checked(tmp_path, limit.format(""), ok=False)
    assert "limits" not in checked(tmp_path, limit.format(" ug/L"))
