import pytest
from click.testing import CliRunner

from minewater.cli import check
from minewater.core.errors import UserError
from minewater.core.events import SITE_STATION
from minewater.daemon.sinks import build_sinks
from tests.support.post import SITE, Post, after, step
from tests.support.timeline import make_site

HOOK = '[[webhooks]]\nurl = "http://127.0.0.1:9/"\n'


@pytest.mark.parametrize(
    ("keys", "alarm", "wanted"),
    [
        ('min_level = "warning"', step(level="advisory"), False),
        ('min_level = "warning"', step(level="critical"), True),
        ('stations = ["face"]', step(), False),
        ('stations = ["face"]', step(station=SITE_STATION), True),
        ('roles = ["shift"]', step(), False),
        ('roles = ["shift", ""]', step(), True),
        ('roles = ["manager"]', step(role="shift"), False),
        ('roles = ["shift"]', step("escalated", role="manager", earlier_roles=("shift",)), True),
        ('min_level = "critical"', step(rule="undelivered", station=SITE_STATION), True),
    ],
)
def test_filters(keys, alarm, wanted):
    (sink,) = build_sinks(make_site(SITE + HOOK + keys))
    assert sink.wants(alarm) == wanted


def test_whoever_heard_a_call_hears_its_clear_and_no_later_alarm(opened, receiver, tmp_path):
    post = opened(Post(tmp_path, receiver.toml('min_level = "critical"')))
    raised = step()
    post.notify(raised, after(raised, "worsened", level="critical"), after(raised, "cleared"))
    post.notify(later := step(), after(later, "cleared"))
    post.wait(0)
    assert [state for _, state in receiver.steps()] == ["worsened", "cleared"]


def test_check_names_what_reaches_nobody(tmp_path):
    rule = '[[rules]]\nid = "inrush"\nsignal = "flow_m3s"\nabove = 1\nlevel = "critical"\n'
    roles = '[roles.shift]\nescalate_after = "5m"\nescalate_to = "manager"\n[roles.manager]\n'
    head = f'[site]\nname = "x"\n[stations.sump]\n[stations.face]\n{roles}{rule}role = "shift"\n'

    def gaps(keys):
        (tmp_path / "site.toml").write_text(head + HOOK + keys)
        result = CliRunner().invoke(check.command, [str(tmp_path)])
        assert result.exit_code == 0
        return result.stderr

    assert gaps("") == ""
    assert "critical alarms for the role shift at face (rules: inrush)" in gaps('stations=["sump"]')
    assert gaps('roles = ["shift", ""]') == (
        "no route takes critical alarms for the role manager at sump, face (rules: inrush)\n"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HOOK + 'stations = ["sumpp"]', "webhooks #1 .* did you mean 'sump'"),
        (HOOK + 'roles = ["cook"]', r"add \[roles.cook\]"),
        (HOOK + "roles = []", "is empty"),
        (HOOK + HOOK, "same address or name"),
        ("[[slack]]", "exactly one of"),
        ("[[pagerduty]]", "routing_key_env"),
        ('[messages]\nlanguage = "fr"', '"en" or "zh"'),
        ('[[apprise]]\nurl = "nonsense://s3cret"', "apprise #1: Apprise cannot use the URL"),
        ('[[slack]]\nurl_env = "https://hooks.example/s3cret"', "its `_env` key"),
        ('[[slack]]\nurl_file = "https://hooks.example/s3cret"', "url_file names no file"),
        (
            '[[apprise]]\nurl = "mailto://mine.example?from=m@x.example&to=a@x.example,b@x.example"',
            "each recipient",
        ),
        ('[[apprise]]\nurl = "wecombot://s3cret"', r"use a \[\[wecom\]\] table"),
    ],
)
def test_a_mistake_names_its_fix_and_no_secret(text, message, caplog):
    with pytest.raises(UserError, match=message) as error:
        build_sinks(make_site(SITE + text))
    assert "s3cret" not in str(error.value) + caplog.text
