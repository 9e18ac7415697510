"""The page in a real browser, against a real daemon."""

import json
import re
import resource
import signal
import time
from datetime import UTC, datetime
from random import Random
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from minewater.core.times import format_time, parse_zone
from minewater.demo import simulator
from tests.support.browser import PHONE
from tests.support.daemon import HIGH_INFLOW, MODELS, DaemonProcess, reading
from tests.support.timeline import water
from tests.support.waiting import http, until

MARKUP = "<img src=x onerror=alert(1)>/#?%&+"
SITE = f"""
[stations.sump]
[stations.shaft]
[stations.heading]
[stations.{json.dumps(MARKUP)}]
[stations.well]
source_model = "{MODELS}/source"
flow_model = "{MODELS}/toe-drain"
weather = "well"
[[rules]]
id = "inrush"
signal = "flow_m3s"
above = 0.05
level = "critical"
action = "<b>Withdraw</b>"
[[rules]]
id = "goaf-water"
stations = ["well"]
signal = "source.probability.goaf"
above = 0.5
[builtin.silent]
enabled = false
"""
COUNT_TONES = """
window.tones = 0;
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (when) { window.tones++; start.call(this, when); };
"""
OTHER_ZONE_RULES = """
Intl.DateTimeFormat = class extends Intl.DateTimeFormat {
  constructor(locale, options) { super(locale, { ...options, timeZone: "UTC" }); }
};
"""


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    running = DaemonProcess(tmp_path_factory.mktemp("mine"), SITE, site_keys='timezone = "+08:00"')
    running.start()
    yield running
    running.kill()


def send(running, station, ago_s=0, **values):
    stamp = datetime.fromtimestamp(time.time() - ago_s, UTC).isoformat()
    assert running.post({"station": station, "time": stamp, "values": values})[0] == 200


def standing(running, station):
    return next(alarm for alarm in running.get("/api/alarms") if alarm["station"] == station)


def live(one, path="/"):
    page = one.open(path)
    expect(page.locator(".summary")).to_be_visible()
    return page


def test_a_lab_sheet_from_a_new_seep_is_answered_and_can_be_opened_again(mine, screen):
    page = live(screen(mine), "/#/seep")
    for name, value in (water("goaf") | {"name": MARKUP, "by": "Li", "Ca": "2 90"}).items():
        page.fill(f'[name="{name}"]', str(value))
    page.get_by_role("button", name="Identify").click()
    expect(page.locator(".seep .error")).to_contain_text("not a number")
    page.fill("[name=Ca]", "390")
    page.get_by_role("button", name="Identify").click()
    expect(page.locator(".answer .verdict").first).to_contain_text("goaf")
    page.reload()
    page.get_by_role("button", name=MARKUP).click()
    expect(page.locator(".answer h3")).to_contain_text(MARKUP)
    expect(page.locator(".piper > svg .latest")).to_have_count(3)

    page.get_by_role("button", name="中文").click()
    expect(page.locator(".answer")).to_contain_text("电荷平衡误差为")
    for name, value in {"name": "东翼", "by": "李", "Ca": "2 90"}.items():
        page.fill(f'[name="{name}"]', value)
    page.keyboard.press("Enter")
    expect(page.locator(".seep .error")).to_contain_text("不是数字")


def test_an_alarm_appears_within_a_second(daemon, screen):
    """The best of five, since a shared machine may stall through any one."""

    def seconds_to_appear(station):
        began = time.monotonic()
        running.post(reading(0, station, flow_m3s=1))
        until(page.locator(".alarm", has_text=station).is_visible)
        return time.monotonic() - began

    faces = [f"face-{number}" for number in range(5)]
    running = daemon(HIGH_INFLOW + "".join(f"[stations.{face}]\n" for face in faces))
    page = live(screen(running))
    assert any(seconds_to_appear(face) < 1 for face in faces)


def test_an_alarm_sounds_and_is_acknowledged(mine, screen):
    one = screen(mine)
    one.page.add_init_script(COUNT_TONES)
    page = live(one)
    page.get_by_text("SOUND IS OFF").click()
    expect(page.get_by_text("SOUND IS OFF")).to_be_hidden()
    expect(page.locator(".card").first).to_be_visible()

    row = page.locator(".alarm", has_text="sump")
    send(mine, "sump", flow_m3s=0.07)
    until(row.is_visible)
    expect(row).to_contain_text("CRITICAL")
    until(lambda: page.evaluate("tones"))

    row.get_by_role("button", name="Acknowledge").click()
    page.get_by_label("Your name").fill("Li")
    page.keyboard.press("Enter")
    expect(row).to_contain_text("Acknowledged by Li")
    assert standing(mine, "sump")["acknowledged_by"] == "Li"
    expect(page.get_by_role("button", name="Silence")).to_be_hidden()


def test_the_keyboard_silences_acknowledges_and_shelves_and_a_new_alarm_sounds_again(mine, screen):
    page = live(screen(mine))
    page.keyboard.press("2")
    hush = page.get_by_role("button", name="Silence")
    for station in ("heading", "shaft"):
        send(mine, station, flow_m3s=1)
        expect(hush).to_be_visible()
        page.keyboard.press("s")
        expect(hush).to_be_hidden()

    page.keyboard.press("a")
    page.keyboard.type("Wang\n")
    row = page.locator(".alarm", has_text="shaft")
    expect(row).to_contain_text("Acknowledged by Wang")
    row.get_by_role("button", name="Shelve").press("Enter")
    page.keyboard.type("Wang")
    page.keyboard.press("Shift+Tab")
    page.keyboard.type("pump test\n")
    expect(row).to_contain_text("by Wang: pump test")
    until_s = datetime.fromisoformat(standing(mine, "shaft")["shelved_until"]).timestamp()
    assert until_s - time.time() == pytest.approx(7200, abs=60)


def test_markup_in_a_name_a_note_or_an_action_stays_text(mine, screen):
    send(mine, MARKUP, **{"flow_m3s": 1, "<u>x</u>": 2, "constructor": 3, "__proto__": 4})
    page = live(screen(mine))
    page.locator(".card").get_by_role("link", name=MARKUP).click()
    expect(page.locator("figure")).to_have_count(4)
    page.get_by_role("button", name="Report here").click()
    page.get_by_label("What was seen").fill("<u>rust-red</u>")
    page.get_by_label("Your name").fill("<u>Li</u>")
    page.keyboard.press("Enter")

    for view, text in {
        f"station/{quote(MARKUP, safe='')}": "<b>Withdraw</b>",
        "journal": "<u>Li</u> reports: <u>rust-red</u>",
        "alarms": MARKUP,
        "": "<u>x</u>",
    }.items():
        page.goto(f"{mine.url}/#/{view}")
        expect(page.locator("main")).to_contain_text(text)
        assert page.locator("img, u, .action b").count() == 0


def test_a_station_has_all_its_charts_in_chinese_at_a_phones_width(mine, screen):
    for days in range(70, 0, -1):
        send(mine, "well", days * 86400, temp_mean_c=4, precip_mm=1, **water("sandstone"))
    page = live(screen(mine, viewport=PHONE, locale="zh-CN"), "/#/station/well")
    for title in ("流量过程线", "水源概率", "混合比例", "钙"):
        expect(page.get_by_role("application", name=title).locator("canvas")).to_be_visible()
    expect(page.locator(".piper > svg .latest")).to_have_count(3)
    expect(page.locator("tr", has_text="降水量")).to_contain_text("24 小时前")

    for view, heading in {
        "station/well": "well",
        "": "测点",
        "journal": "日志",
        "health": "数据源",
    }.items():
        page.goto(f"{mine.url}/#/{view}")
        expect(page.get_by_role("heading", name=heading).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.get_by_role("button", name="English").click()
    expect(page.get_by_role("heading", name="Feeds")).to_be_visible()


def test_an_alarm_on_a_models_signal_is_in_plain_words_and_percent(mine, screen):
    send(mine, "well", **water("goaf"))
    page = live(screen(mine), "/#/alarms?rule=goaf-water")
    plain = r"the likelihood of goaf water limit: above 50%Now [\d.]+% .*Raised at [\d.]+%"
    expect(page.locator(".figures")).to_have_text(re.compile(plain))


def test_ages_and_the_clock_are_the_daemons_and_not_the_screens(mine, screen):
    send(mine, "heading", 600, EC=900)
    one = screen(mine, timezone_id="America/Denver")
    one.page.add_init_script("const now = Date.now; Date.now = () => now() + 9e9")
    page = live(one, "/#/station/heading")
    expect(page.locator("tr", has_text="EC")).to_contain_text("10 min ago")
    shown = datetime.fromisoformat(page.locator("time").inner_text().replace(" +", "+"))
    assert shown.timestamp() == pytest.approx(time.time(), abs=30)


def test_local_time_follows_the_daemons_zone_rules_and_not_the_browsers(daemon, screen):
    one = screen(daemon(HIGH_INFLOW, site_keys='timezone = "America/Edmonton"'))
    one.page.add_init_script(OTHER_ZONE_RULES)
    page, zone = live(one), parse_zone("America/Edmonton")
    spring_s = datetime(2024, 3, 10, 9, tzinfo=UTC).timestamp()
    times = [-1.5e8, spring_s - 1, spring_s, datetime(2027, 1, 15, tzinfo=UTC).timestamp()]
    shown = page.evaluate(
        "async (times) => times.map((await import('./static/format.js')).siteTime)", times
    )
    assert shown == [format_time(time_s, zone)[:19].replace("T", " ") for time_s in times]


def test_a_daemon_that_is_faulted_hung_or_gone_never_looks_all_clear(daemon, screen):
    running = daemon(HIGH_INFLOW)
    page = live(screen(running))
    status, pid, unlimited = page.locator("#status"), running.process.pid, resource.RLIM_INFINITY

    def says(warning):
        expect(status).to_contain_text(warning)
        assert warning in page.title()
        assert "No standing alarms" not in page.locator("body").inner_text()

    expect(status).to_contain_text("No standing alarms")
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, unlimited))
    assert running.post(reading(0, x=1))[0] == 503
    says("NOT WATCHING")
    assert "No standing alarms" not in running.get("/")
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    expect(status).to_contain_text("No standing alarms")

    running.process.send_signal(signal.SIGSTOP)
    says("NO CONNECTION")
    running.process.send_signal(signal.SIGCONT)
    expect(status).to_contain_text("No standing alarms")

    running.rewrite(HIGH_INFLOW + "[stations.new]")
    assert http(f"{running.url}/api/commands/reload", {})[0] == 200
    expect(page.get_by_role("link", name="new", exact=True)).to_be_visible()
    running.kill()
    says("NO CONNECTION")


def test_a_page_whose_scripts_have_stopped_covers_itself(mine, screen):
    one = screen(mine)
    page = live(one)
    waited_ms = "document.getElementById('frozen').getAnimations()[0].currentTime"
    page.evaluate(f"{waited_ms} = 5000, {waited_ms.replace('currentTime', 'pause()')}")
    until(lambda: page.evaluate(waited_ms) < 5000)

    page.route("**/main.js", lambda route: route.abort())
    page.reload()
    one.context.new_cdp_session(page).send("Animation.setPlaybackRate", {"playbackRate": 50})
    expect(page.locator("#frozen")).to_have_css("opacity", "1")


def test_without_scripts_the_page_lists_what_stands(mine, screen):
    send(mine, "sump", flow_m3s=0.08)
    until(lambda: mine.values("sump").get("flow_m3s") == 0.08)
    text = screen(mine, java_script_enabled=False).open().locator("main").inner_text()
    assert "CRITICAL · sump · inrush" in text
    assert "When raised: " in text
    assert "0.08" in text
    chinese = http(mine.url, headers={"Accept-Language": "zh-CN,zh;q=0.9"})[1]
    assert "紧急 · sump · inrush" in chinese and "未确认" in chinese
    assert not re.search("As of|When raised|Alarms|Stations|No readings", chinese)


def test_signing_in_shows_the_mine_and_only_the_operate_token_commands(guarded, screen):
    guarded.post(reading(0, flow_m3s=1), guarded.bearer["feed"])
    one = screen(guarded)
    page = one.open("/")
    for role, then in (("feed", "not right"), ("view", "high-inflow")):
        page.get_by_label("token").fill(guarded.tokens[role])
        page.keyboard.press("Enter")
        expect(page.locator("body")).to_contain_text(then)
    assert page.evaluate("document.cookie") == ""

    page.get_by_role("button", name="Acknowledge").click()
    page.get_by_label("Your name").fill("Li")
    for role, then in (("view", "needs the operate token"), ("operate", "Acknowledged by Li")):
        page.get_by_label("Operate token").fill(guarded.tokens[role])
        page.keyboard.press("Enter")
        expect(page.locator("body")).to_contain_text(then)
    assert page.request.post(f"{guarded.url}/api/readings", data=reading(1, x=1)).status == 401
    shelve = {"station": "sump", "rule": "high-inflow", "by": "Li", "for": "7d"}
    assert page.request.post(f"{guarded.url}/api/commands/shelve", data=shelve).status == 401

    other_tab = one.context.new_page()
    other_tab.goto(guarded.url)
    other_tab.get_by_role("button", name="Sign out").click()
    expect(page.locator("#status")).to_contain_text("NOT SIGNED IN")
    told = guarded.log.read_text() + " ".join(one.requests)
    assert not any(token in told for token in guarded.tokens.values())


def test_a_kiosk_can_still_give_the_view_token_as_a_password(guarded, screen):
    one = screen(guarded)
    one.url = guarded.url.replace("//", f"//wall:{guarded.tokens['view']}@")
    expect(live(one, "/?basic").get_by_role("link", name="sump").first).to_be_visible()
    one.url, one.requests = guarded.url, [url.replace(one.url, guarded.url) for url in one.requests]


def test_trends_are_shaded_for_weak_evidence_and_for_alarms(daemon, screen):
    running = daemon(f'[stations.sump]\nsource_model = "{MODELS}/source"')
    random, now, readings = Random(0), time.time(), []
    for step in range(-480, 0):  # ten days, and limestone water in the last fifteen hours
        share = max(step + 30, 0) / 150
        values = simulator.water({"sandstone": 1 - share, "limestone": share}, random, 0.02)
        values["flow_m3s"] = 0.02 * (1 + 5 * share) * random.gauss(1, 0.02)
        stamp = datetime.fromtimestamp(now + 1800 * step, UTC).isoformat()
        readings.append({"station": "sump", "time": stamp, "values": values})
    assert running.post(readings)[0] == 200
    page = live(screen(running), "/#/station/sump")
    expect(page.locator('figure[data-key="measured Ca"] .legend')).to_have_text(
        "Unusual waterIntrusion"
    )
    expect(page.locator('figure[data-key="measured flow_m3s"] .legend')).to_have_text(
        "Change at this stationSurge"
    )
