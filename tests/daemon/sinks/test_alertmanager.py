from minewater.daemon.sinks.sink import Outlook
from tests.support.daemon import HIGH_INFLOW, reading
from tests.support.post import Post, after, step
from tests.support.services import Alertmanager
from tests.support.vendors import Vendor
from tests.support.waiting import http, until

HEARTBEAT = ("MinewaterHeartbeat", "none")


def test_alerts_follow_an_alarm_s_level_and_end_with_it(alertmanager, opened, tmp_path):
    post = opened(Post(tmp_path / "state", alertmanager.toml()))
    raised = step(role="shift")
    worse = after(raised, "worsened", level="critical")
    for notice, standing, firing in (
        (raised, [raised], {("high-inflow", "warning")}),
        (worse, [worse], {("high-inflow", "critical")}),
        (after(worse, "cleared"), [], set()),
        (after(worse, "acknowledged"), [], set()),
    ):
        post.outlook = Outlook(standing, healthy=False)
        post.notify(notice)
        post.wait(0)
        assert (alertmanager.firing(), post.courier.fault) == (firing, "")


def test_what_stands_is_sent_again_after_both_restart_and_the_heartbeat_dies_with_the_daemon(
    alertmanager, daemon
):
    both = {("high-inflow", "warning"), HEARTBEAT}
    running = daemon(HIGH_INFLOW + alertmanager.toml('every = "0.3s"'))
    running.post(reading(0, flow_m3s=1))
    until(lambda: alertmanager.firing() == both)
    running.settle()
    running.kill()
    until(lambda: alertmanager.firing() == both - {HEARTBEAT})

    alertmanager.stop()
    alertmanager.start()
    assert alertmanager.firing() == set()
    running.start()
    until(lambda: alertmanager.firing() == both)


def test_news_of_an_alarm_is_a_new_alert_and_so_is_each_observation(alertmanager, daemon):
    def alerts(rule):
        found = [a for a in alertmanager.alerts() if a["labels"]["alertname"] == rule]
        return {a["fingerprint"]: a["annotations"]["description"] for a in found}

    def do(verb, **fields):
        body = {"station": "sump", "by": "Li"} | fields
        assert http(f"{running.url}/api/commands/{verb}", body)[0] == 200

    rule = '[[rules]]\nid = "r"\nsignal = "level_m"\nabove = 3\nlatch = true\n'
    running = daemon(HIGH_INFLOW + rule + alertmanager.toml('every = "0.3s"'))
    running.post(reading(0, level_m=4))
    (first,) = until(lambda: alerts("r"))
    running.post([reading(60, level_m=1), reading(120, level_m=7), reading(180, level_m=1)])
    until(lambda: first not in alerts("r"))
    assert ["7 m" in text for text in alerts("r").values()] == [True]
    running.settle()
    do("reset", rule="r")
    until(lambda: not alerts("r"))

    do("observe", note="roof dripping", level="critical")
    do("observe", note="men trapped", level="critical")
    until(lambda: len(alerts("observation")) == 2)


def test_its_failures_reach_people_by_another_channel(daemon, receiver, opened, tmp_path):
    refusing = opened(Vendor())
    refusing.judge = lambda *_: (400, {}, "")
    with Alertmanager(tmp_path / "alertmanager", refusing.url) as server:
        running = daemon(HIGH_INFLOW + server.toml('every = "0.3s"') + receiver.toml())
        until(lambda: receiver.alarms)
        assert receiver.steps() == [("undelivered", "raised")]
        assert "fails to send by webhook" in receiver.alarms[0]["message"]
        assert running.metric("sink_up", sink="alertmanager-1") == 0

        running.post(reading(0, flow_m3s=1))
        until(lambda: ("high-inflow", "warning") in server.firing())


def test_the_fault_outlasts_a_restart_of_either_and_ends_once_failures_have_stopped(
    receiver, opened, tmp_path, monkeypatch
):
    def fault():
        post.wait(60)
        return post.courier.fault

    receiver.answer = lambda _: (400, {})
    with Alertmanager(tmp_path / "alertmanager", receiver.url) as server:
        post = opened(Post(tmp_path / "state", server.toml()))
        until(fault)
        post = opened(Post(tmp_path / "restarted", server.toml()))
        post.wait(0)
        assert post.courier.overdue

        receiver.answer = lambda _: (200, {})
        server.stop()
        server.start()
        assert "fails to send" in fault()
        monkeypatch.setattr("minewater.daemon.sinks.onward.FAILURE_LASTS_S", 0)
        assert (fault(), post.courier.overdue) == ("", False)
