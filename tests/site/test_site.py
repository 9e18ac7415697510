import pytest

from minewater.core.errors import UserError
from minewater.daemon.sinks import build_sinks
from minewater.site.file import load_site
from tests.support.timeline import SOURCE_SITE, make_engine, make_site

KAFKA = "[stations.s]\n[kafka]\nbootstrap = 'kafka.example:9092'\n"
RULE = '[stations.s]\n[[rules]]\nid = "r"\nsignal = "flow_m3s"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "add the missing key `stations`"),
        ("[stations.s]\nsorce_model = 'x'", "stations.s: unknown key 'sorce_model': did you mean"),
        ("[stations.s]\nexpect_every = 10", "stations.s.expect_every: 10 is not a duration"),
        ("[stations.s]\nflow_model = 'x'", "`flow_model` and `weather` go together"),
        ("[stations.s]\nflow_model = 'x'\nweather = 'met'", "unknown station 'met'"),
        ("[stations.s]\nsource_model = 'nowhere'", "stations.s: no model at"),
        (RULE, "rules #1: give exactly one of `above` and `below`"),
        (RULE + "above = 1\nclear = 2", "`clear` must be at or below"),
        (RULE + "above = 1\nname = 'x'", "unknown key 'name': remove it"),
        ("[stations.s.sensors.EC]\nrnge = 1", "did you mean 'range'"),
        (KAFKA + "prefx = 'x'", "did you mean 'prefix'"),
        (SOURCE_SITE.replace("above = 0.5", "above = 80"), "never raise: .* from 0 to 1"),
        (RULE.replace("flow_m3s", "change") + "below = 0", "never raise: .* from 0 to 1"),
        (RULE.replace('"r"', '"disk-full"') + "above = 1", "the daemon's own"),
        (RULE + "above = nan", "finite"),
        (RULE + "above = 1\nlevel = 'high'", "use advisory, warning or critical, not 'high'"),
        (RULE + "above = 1\nstations = ['t']", "unknown station 't'"),
        (RULE.replace('"r"', '"silent"') + "above = 1", r"tune it under \[builtin.silent\]"),
        (SOURCE_SITE.replace(".goaf", ".gaof"), "did you mean 'source.probability.goaf'"),
        ("[stations.s]\n[builtin.quiet]", "the built-in rules are silent"),
        ("[stations.s]\n[builtin.silent]\nfor = '1m'", "takes only"),
        ("[stations.s]\n[http]\nlisten = '0.0.0.0:1'", "not a loopback address"),
        ("[stations.s]\n[http]\nview_token_env = 'X'", "tokens come as a pair"),
        (KAFKA + "ca_file = 'x'", "set `tls = true`"),
        (KAFKA + "username = 'x'", "go together"),
        (KAFKA + "sasl_mechanism = 'PLAIN'", "password unencrypted"),
        ("[stations.s]\n[[webhooks]]\nurl = 'ftp://x'", "must look like"),
        ("[stations.s]\n[influxdb]\nurl = 'http://localhost'\ntoken = 'x'", "use token_env"),
    ],
)
def test_a_mistake_names_its_place_and_fix(text, message):
    with pytest.raises(UserError, match=message):
        make_engine(text)


def test_the_smallest_site_is_private_and_keeps_its_state_beside_it(tmp_path):
    (tmp_path / "site.toml").write_text('\ufeff[site]\r\nname = "x"\r\n[stations.s]\r\n')
    site = load_site(tmp_path)
    assert site.about.state_dir == tmp_path / "state"
    assert site.http.address == ("127.0.0.1", 8750)


def test_a_secret_that_is_not_set_is_an_error(monkeypatch):
    monkeypatch.delenv("HOOK", raising=False)
    with pytest.raises(UserError, match=r"webhooks #1.*environment variable HOOK"):
        build_sinks(make_site("[stations.s]\n[[webhooks]]\nurl_env = 'HOOK'"))
