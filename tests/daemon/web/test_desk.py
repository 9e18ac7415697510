"""The alarm desk in a real browser."""

import csv
import signal
import time
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.support.browser import BROKEN_WORDS, PHONE
from tests.support.daemon import DaemonProcess
from tests.support.waiting import http, until

FACES = [f"face-{number}" for number in range(62)]
LONG = [f"己四采区东翼运输大巷{number}号水仓" for number in range(1, 13)]
SUMPS = [f"sump-{number}" for number in range(1, 13)]
SITE = (
    "".join(f'[stations."{name}"]\n' for name in (*SUMPS, *FACES, *LONG))
    + """
[[rules]]
id = "inrush"
signal = "flow_m3s"
above = 0.5
level = "critical"
action = "Withdraw."
[[rules]]
id = "warm"
signal = "water_temp_c"
above = 30
latch = true
[[rules]]
id = "salty"
signal = "EC"
above = 3000
[builtin.silent]
enabled = false
"""
)
IMPATIENT_WHEN_HUNG = """
const wait = AbortSignal.timeout;
AbortSignal.timeout = (ms) => wait(window.hung ? 300 : ms);
"""


class Mine(DaemonProcess):
    def send(self, stations, quantity, *values, ago_s=0):
        """One upload."""
        start = time.time() - ago_s - len(values) / 1000
        readings = [
            {"station": name, "time": stamp(start + place / 1000), "values": {quantity: value}}
            for name in ([stations] if isinstance(stations, str) else stations)
            for place, value in enumerate(values)
        ]
        assert self.post(readings)[0] == 200
        self.settle()

    def do(self, verb, station, by="Li", **more):
        body = {"station": station, "by": by} | {key.rstrip("_"): v for key, v in more.items()}
        assert http(f"{self.url}/api/commands/{verb}", body)[0] == 200
        self.settle()

    def waiting(self):
        return [a for a in self.get("/api/alarms?all=true") if "unacknowledged" in a["status"]]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    running = Mine(tmp_path_factory.mktemp("desk"), SITE)
    running.start()
    yield running
    running.kill()


@pytest.fixture
def mine(running):
    """Each test finds nothing waiting."""
    if ids := [alarm["call_id"] for alarm in running.waiting()]:
        http(f"{running.url}/api/commands/acknowledge-selection", {"ids": ids, "by": "Before"})
    until(lambda: not running.waiting())
    return running


@pytest.fixture
def look(mine, screen):
    def at(path="", **options):
        page = screen(mine, **options).open(f"/#/{path}")
        expect(page.locator(".summary")).to_be_visible()
        return page

    return at


def stamp(time_s):
    return datetime.fromtimestamp(time_s, UTC).isoformat()


def row_of(page, station):
    return page.locator(".alarm", has=page.get_by_role("link", name=station, exact=True))


def type_fields(page, first, second):
    page.keyboard.type(first)
    page.keyboard.press("Tab")
    page.keyboard.type(second)


def sign(page, name="Li"):
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")


def test_a_row_gives_the_value_now_the_worst_and_the_first_and_says_when_it_went(mine, look):
    page = look()
    mine.send("sump-1", "flow_m3s", 0.6, 7, 6)
    mine.send("sump-2", "water_temp_c", 35)
    for words in ("Now 6 ", "Worst 7", "Raised at 0.6"):
        expect(row_of(page, "sump-1")).to_contain_text(words)
    expect(row_of(page, "sump-1")).not_to_contain_text("is 0.6")
    mine.send("sump-1", "flow_m3s", 5)
    expect(row_of(page, "sump-1")).to_contain_text("Now 5 ")
    mine.send("sump-2", "water_temp_c", 15)
    expect(row_of(page, "sump-2")).to_contain_text("Now 15 ")
    expect(row_of(page, "sump-2")).to_contain_text("The condition went at")


def test_a_fleeting_critical_calls_until_it_is_acknowledged(mine, look):
    page = look()
    page.keyboard.press("1")
    hush = page.get_by_role("button", name="Silence")
    expect(hush).to_be_hidden()
    mine.send("sump-3", "flow_m3s", 0.1, 0.9, 4, 0.1)
    expect(hush).to_be_visible()
    expect(page.locator(".alarm").first).to_contain_text("Worst 4")
    expect(page.locator(".summary .calling")).to_contain_text("CRITICAL")
    page.keyboard.press("a")
    for words in ("CRITICAL", "Withdraw."):
        expect(page.locator("dialog")).to_contain_text(words)
    page.keyboard.type("Li\n")
    expect(hush).to_be_hidden()
    expect(row_of(page, "sump-3")).to_have_count(0)


def test_a_flood_and_its_clears_take_one_dialog_each_and_a_newcomer_is_left_calling(mine, look):
    page = look()
    mine.send(FACES[:60], "EC", 4000)
    page.get_by_role("button", name="Acknowledge these 60").click()
    mine.send(FACES[60], "EC", 4000)
    mine.send(FACES[0], "EC", 100, 4000)  # another alarm than the one that was on screen
    sign(page)
    expect(page.locator("dialog")).to_contain_text("Acknowledged: 59.")
    until(lambda: {alarm["station"] for alarm in mine.waiting()} == {FACES[0], FACES[60]})

    page.keyboard.press("Escape")
    expect(row_of(page, FACES[1])).to_contain_text("Acknowledged by Li at")
    mine.send(FACES[:10], "flow_m3s", 1, 0.1)
    expect(page.locator(".flood.critical")).to_contain_text("The condition has gone")
    page.get_by_role("button", name="Acknowledge these 10").click()
    expect(page.get_by_label("Your name")).to_have_value("")
    sign(page, "Wu")
    until(lambda: len(mine.waiting()) == 2)
    mine.send(FACES[:61], "EC", 100)


def test_the_keyboard_filters_groups_and_acknowledges_only_what_is_selected(mine, look):
    mine.send(FACES[20:23], "water_temp_c", 40)
    mine.send(FACES[20], "flow_m3s", 1)
    page = look("alarms?group=rule")
    expect(page.locator(".group h3", has_text="warm")).to_be_visible()
    page.get_by_role("checkbox", name="Select all shown").click()
    page.keyboard.press("Space")
    page.keyboard.press("Space")
    page.keyboard.press("/")
    page.keyboard.type("WARM")
    expect(page.locator(".group h3")).to_have_count(1)
    mine.send(FACES[23], "water_temp_c", 40)
    expect(row_of(page, FACES[23])).to_be_visible()
    for key in ["Tab"] * 6 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.locator("dialog")).to_contain_text("Acknowledge 3 alarms")
    page.keyboard.type("Li\n")
    left = {(FACES[20], "inrush"), (FACES[23], "warm")}
    until(lambda: {(alarm["station"], alarm["rule"]) for alarm in mine.waiting()} == left)


def test_acknowledged_criticals_do_not_push_a_new_warning_off_the_overview(mine, look):
    for number in range(8):
        mine.do("observe", "sump-9", note=f"seep {number}", level="critical")
        mine.do("acknowledge", "sump-9", rule="observation")
    mine.send("sump-10", "EC", 4000)
    page = look()
    expect(page.locator(".alarm").first).to_contain_text("sump-10")
    expect(page.locator("a.more")).to_contain_text("all acknowledged")


def test_who_why_and_until_are_shown_and_replacing_asks_first(mine, look):
    mine.send("sump-4", "flow_m3s", 2)
    mine.do("acknowledge", "sump-4", rule="inrush", note="pump started")
    mine.do("shelve", "sump-4", "Wang", rule="inrush", note="pump test", for_="3d")
    mine.do("maintenance", "sump-4", "Zhao", note="new sonde", for_="3d")
    page = look("station/SUMP-4")
    for words in ("Acknowledged by Li at", "pump started", "by Wang: pump test", "Begun by Zhao"):
        expect(page.locator("section.alarms")).to_contain_text(words)

    page.get_by_role("button", name="Start maintenance").click()
    expect(page.locator("dialog")).to_contain_text("Zhao has muted it until")
    sign(page)
    expect(page.get_by_label("Replace that")).to_be_focused()
    mine.do("maintenance", "sump-4", "Sun", for_="5d")
    page.keyboard.press("Space")
    sign(page)
    expect(page.locator("dialog")).to_contain_text("Sun has just muted this")
    page.keyboard.press("Escape")
    expect(page.locator("section.alarms")).to_contain_text("Begun by Sun")
    page.keyboard.press("Enter")
    page.get_by_label("Replace that").check()
    sign(page)
    expect(page.locator("section.alarms")).to_contain_text("Begun by Li")


def test_the_handover_tells_what_stands_is_muted_and_blind_and_who_did_what(mine, look):
    mine.send("sump-5", "EC", 100, 4000, 100, ago_s=20 * 3600)
    mine.send("sump-6", "EC", 4000)
    mine.do("shelve", "sump-6", "Qian", rule="salty", note="flushing", for_="1h")
    page = look()
    page.keyboard.press("4")
    for title, words in {
        "What stands or waits": "sump-6",
        "What is muted": "flushing",
        "What is blind": FACES[-1],
        "What was raised": "sump-6",
        "Who did what": "Qian: flushing",
    }.items():
        expect(page.locator(f'[data-key="{title}"]')).to_contain_text(words)
    raised = page.locator('[data-key="What was raised"]')
    expect(raised).not_to_contain_text("sump-5")
    page.get_by_role("link", name="24 h").click()
    page.reload()
    expect(raised).to_contain_text("sump-5")


def test_the_journal_goes_by_time_and_its_search_survives_back_and_reload(mine, look):
    mine.do("observe", "sump-7", "Feng", note="=rust-red 顶板")
    mine.send("sump-8", "EC", *[4000, 100] * 60, ago_s=7 * 86400)
    page = look("journal")
    rows = page.locator("tbody tr")
    expect(rows.first).to_contain_text("rust-red")
    page.get_by_label("To", exact=True).fill(stamp(time.time() - 5 * 86400)[:10])
    expect(rows.first).to_contain_text("sump-8")
    page.get_by_role("link", name="Older").first.click()
    expect(rows).to_have_count(20)
    page.reload()
    expect(rows).to_have_count(20)
    page.go_back()
    expect(rows).to_have_count(100)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    steps = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [step["station"] for step in steps] == ["sump-8"] * 120

    page.get_by_label("From", exact=True).fill("2999-01-01")
    expect(page.locator("main .banner")).to_contain_text("start must come before its end")
    page.get_by_role("link", name="Clear the filters").click()
    page.get_by_label("Search").fill("FENG")
    expect(rows).to_have_count(1)
    assert "'=rust-red 顶板" in mine.get("/api/page/journal.csv?station=Sump-7&state=people")


def test_silence_works_while_a_dialog_is_open(mine, look):
    page = look()
    page.keyboard.press("o")
    type_fields(page, "sump-11", "half")
    hush = page.get_by_role("button", name="Silence")
    for station, press in (
        (FACES[30], hush.click),
        (FACES[31], lambda: page.keyboard.press("Alt+s")),
    ):
        mine.send(station, "flow_m3s", 1)
        expect(hush).to_be_visible()
        press()
        expect(hush).to_be_hidden()
    page.keyboard.type(" typed")
    expect(page.get_by_label("What was seen")).to_have_value("half typed")


def test_an_observation_is_recorded_once_through_a_hang_and_errors_are_plain(mine, screen):
    one = screen(mine, locale="zh-CN")
    one.page.add_init_script(IMPATIENT_WHEN_HUNG)
    page = one.open()
    page.get_by_role("button", name="上报观察").click()
    type_fields(page, "nowhere", "floor heaves")
    page.get_by_label("姓名").fill("李")
    page.keyboard.press("Enter")
    error = page.locator("dialog .error")
    expect(error).to_have_text("没有名为 nowhere 的测点\uff0c请从列表中选择。")

    page.locator("[name=station]").fill("Sump-12")
    page.evaluate("window.hung = true")
    mine.process.send_signal(signal.SIGSTOP)
    try:
        page.get_by_label("姓名").press("Enter")
        expect(error).to_contain_text("可能未生效")
    finally:
        mine.process.send_signal(signal.SIGCONT)
    page.evaluate("window.hung = false")
    with page.expect_request("**/observe?*") as again:
        page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_be_hidden()
    # The first may not have got through, so a third makes sure of a repeat.
    assert http(again.value.url, again.value.post_data_json)[0] == 200
    mine.settle()
    assert [alarm["station"] for alarm in mine.waiting()] == ["sump-12"]


def test_in_chinese_the_daemons_words_are_chinese_and_can_be_searched(mine, look):
    mine.send(FACES[40], "water_temp_c", 41, 15)
    mine.do("maintenance", FACES[41], "赵", for_="1h")
    mine.do("shelve", FACES[40], "赵", rule="sensor-fault", for_="1h")
    page = look("alarms?text=face-4", locale="zh-CN")
    for words in ("只记录", "安排人工巡查"):
        expect(row_of(page, FACES[41])).to_contain_text(words)
    expect(page.locator(".shelves")).to_contain_text("传感器故障")
    page.keyboard.press("3")
    expect(page.get_by_role("link", name="下载")).to_be_visible()  # the Journal has opened
    page.get_by_label("测点").fill(FACES[40].upper())
    page.get_by_label("搜索").fill("°C\uff0c高于限值")
    expect(page.locator("tbody td:nth-child(6)")).to_have_text(["水温为 41 °C\uff0c高于限值 30"])
    with page.expect_download() as download:
        page.get_by_role("link", name="下载").click()
    assert "水温为 41" in download.value.path().read_text("utf-8-sig")


def test_on_a_phone_names_are_whole_and_one_line_is_pinned(mine, look):
    mine.send("sump-12", "water_temp_c", 40)
    mine.send(LONG[2], "flow_m3s", 1)
    page = look(viewport=PHONE)
    expect(page.get_by_text("SOUND IS OFF")).to_be_visible()
    tiles = page.locator(".roll a", has_text="水仓")
    expect(tiles).to_have_text(LONG)
    assert tiles.evaluate_all("(all) => all.every((own) => own.scrollWidth <= own.clientWidth)")
    tiles.last.scroll_into_view_if_needed()
    pinned = page.locator("#status > *").evaluate_all(
        "(all) => all.map((own) => own.getBoundingClientRect().bottom)"
    )
    assert 0 < max(pinned) < 0.08 * PHONE["height"]
    for view in ("", "alarms", "journal", "handover"):
        page.goto(f"{mine.url}/#/{view}")
        expect(page.get_by_role("link", name=LONG[2]).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        assert page.evaluate(BROKEN_WORDS) == []
