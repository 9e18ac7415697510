import pytest
from click.testing import CliRunner

from minewater.cli.test_alarm import command
from tests.support.post import SITE
from tests.support.services import Alertmanager
from tests.support.vendors import ALL, PagerDuty, Slack, WeCom


def drill(folder, text):
    (folder / "site.toml").write_text(f'[site]\nname = "x"\n{SITE}{text}')
    result = CliRunner().invoke(command, [str(folder)], catch_exceptions=False)
    return result.exit_code, sorted(result.stdout.splitlines())


def test_every_route_is_tested_and_nothing_is_left_open(opened, alertmanager, receiver, tmp_path):
    vendors = [opened(kind()) for kind in ALL]
    text = "".join(server.toml('roles = ["manager"]') for server in [*vendors, receiver])
    status, lines = drill(tmp_path, text + alertmanager.toml())
    assert (status, [line.split()[1] for line in lines]) == (0, ["accepted"] * 8)
    assert [vendor.texts[0][:6] for vendor in vendors] == ["[TEST]"] * 6
    assert receiver.steps() == [("test-alarm", "raised"), ("test-alarm", "cleared")]
    assert "Alertmanager has told nobody" in lines[0]
    assert (vendors[-1].incidents, alertmanager.firing()) == ({}, set())


def test_one_failure_fails_the_command_and_stops_no_other(opened, tmp_path):
    slack, wecom, pager = opened(Slack()), opened(WeCom()), opened(PagerDuty())
    wecom.faults, pager.faults = [WeCom.error], [(503, {}, "")]
    assert drill(tmp_path, slack.toml() + wecom.toml() + pager.toml()) == (
        1,
        [
            "pagerduty-1: FAILED: HTTP 503",
            "slack-1: accepted",
            "wecom-1: FAILED: error 93000: check the key in the URL",
        ],
    )
    assert [body["event_action"] for body in pager.bodies] == ["resolve"]


@pytest.mark.parametrize(
    ("answer", "keys", "status", "words"),
    [
        (200, "", 0, "accepted (Alertmanager has since sent a notification)"),
        (400, "", 1, "FAILED: Alertmanager takes alerts, but fails to send by webhook"),
        (503, "", 1, "FAILED: Alertmanager takes alerts, but fails to send by webhook"),
        (400, "shared = true", 0, "accepted (whether Alertmanager told anyone is not known)"),
    ],
)
def test_it_says_what_alertmanager_did_with_the_test(
    answer, keys, status, words, receiver, tmp_path
):
    receiver.answer = lambda _: (answer, {})
    with Alertmanager(tmp_path / "alertmanager", receiver.url) as server:
        got, (line,) = drill(tmp_path, server.toml(keys))
    assert (got, words in line) == (status, True), line
