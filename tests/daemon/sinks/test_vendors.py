import re

import pytest

from tests.support.post import after, step
from tests.support.vendors import ALL, DingTalk, Feishu, PagerDuty

LINK = '[messages]\nlink = "https://mine.example/overview"'
every_vendor = pytest.mark.parametrize("kind", ALL)


@every_vendor
def test_a_message_says_all_that_is_needed(channel, kind):
    vendor, post = channel(kind, LINK)
    post.notify(step(signal="flow_m3s", value=0.98, action="Start the pump.", role="shift"))
    post.wait(0)
    assert [line for line in vendor.texts[0].splitlines() if line] == [
        "[WARNING] Test / sump: high-inflow raised",
        "Value: flow_m3s 0.98 m³/s",
        "Why: too much water",
        "Action: Start the pump.",
        "Role: shift",
        "Time: 2026-06-01 00:00:00+00:00",
        "https://mine.example/overview",
    ]
    assert post.store.backlogs() == {}


@every_vendor
def test_errors_are_not_deliveries_and_retry_after_is_honoured(channel, kind, caplog):
    vendor, post = channel(kind)
    vendor.faults = [(429, {"Retry-After": "30"}, ""), kind.error, kind.too_fast, (500, {}, "")]
    post.notify(step())
    post.wait(29)
    assert (len(vendor.times), post.courier.fault) == (1, "HTTP 429")
    post.wait(60)
    assert (post.courier.failures, len(vendor.texts), post.courier.fault) == (4, 1, "")
    assert "t0ken" not in caplog.text


@every_vendor
def test_a_proxy_s_login_page_is_not_a_delivery(channel, kind):
    vendor, post = channel(kind)
    vendor.faults = [(200, {}, "<html>Log in</html>")]
    post.notify(step())
    post.wait(0)
    assert "check the URL" in post.courier.fault


@pytest.mark.parametrize("kind", [DingTalk, Feishu, PagerDuty])
def test_a_wrong_secret_is_a_fault(channel, kind, monkeypatch):
    monkeypatch.setenv("CHAT_SECRET", "wrong")
    vendor, post = channel(kind)
    post.notify(step())
    post.wait(61)
    assert post.courier.overdue and not vendor.texts


@every_vendor
def test_a_flood_keeps_to_the_limits_and_loses_nothing(channel, kind):
    vendor, post = channel(kind, 'language = "zh"\n' + LINK)
    for burst in range(13):
        post.notify(*(step(rule=f"r{burst}x{n}", action="撤出人员" * 20) for n in range(10)))
        post.wait(0.3)
    post.wait(400)
    assert len(set(told := re.findall(r"r\d+x\d", "".join(vendor.texts)))) == len(told) == 130
    assert (vendor.throttled, post.courier.failures) == (0, 0)
    assert "已截短" not in "".join(vendor.texts)
    assert len(vendor.texts) < 40 or kind is PagerDuty


@every_vendor
def test_an_oversized_alarm_is_cut_visibly_and_keeps_its_action(channel, kind):
    vendor, post = channel(kind, LINK)
    post.notify(step(note='水"' * 40_000, action="Withdraw the crew."))
    post.wait(0)
    for part in ("(cut short)", "Action: Withdraw the crew.", "Time: 2026", "example/overview"):
        assert part in vendor.texts[0]


@every_vendor
def test_users_words_stay_text(channel, kind):
    vendor, post = channel(kind)
    words = '<!channel> <@U1> @all <at user_id="all"> [go](http://x.example) www.x.example'
    post.notify(step(station=words, note=words + "\n[CRITICAL] forged", by=words, value="<0.5"))
    post.wait(0)
    text = vendor.texts[0].replace("&lt;", "<")
    assert not re.search(r"<[!a]|@|://|\]\(|www\.|\n\[CRITICAL", text)
    assert "<0.5" in text


def test_each_call_pages_afresh_and_a_clear_resolves_them_all_after_a_restart(channel, tmp_path):
    vendor, post = channel(PagerDuty)
    raised = step()
    post.notify(raised, after(raised, "acknowledged"))
    post.wait(9)
    assert vendor.incidents == {raised.id: "acknowledge"}
    for state in ("worsened", "recurred", "returned", "recurred", "escalated", "unshelved"):
        post.notify(after(raised, state, level="critical"))
    post.wait(9)
    assert len(vendor.incidents) == len(vendor.texts) == 6
    post.close()

    post.__init__(tmp_path / "state", vendor.toml())
    again = step()
    post.notify(after(raised, "cleared"), again, after(raised, "acknowledged"))
    post.wait(9)
    assert vendor.incidents == {again.id: "trigger"}
