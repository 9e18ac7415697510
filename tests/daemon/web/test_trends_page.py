"""A station's charts, Health and the plan, in a real browser against a real daemon."""

import csv
import math
import re
import time
from datetime import UTC, date, datetime, timedelta
from itertools import combinations, islice
from random import Random
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from minewater.core.times import DAY_S, format_time, parse_zone
from minewater.demo import simulator
from tests.support.browser import BROKEN_WORDS, DESK, PHONE, WALL, Screen, chromium
from tests.support.daemon import MODELS, DaemonProcess
from tests.support.long_record import EVERY_S, fill
from tests.support.timeline import water
from tests.support.waiting import http, until

ZONE = "America/Denver"
NOW = time.time() // EVERY_S * EVERY_S
SPIKE_ROW = 222_222
SPIKE_S = NOW - DAY_S - SPIKE_ROW * EVERY_S
ACID = {"Na+K": 5, "Ca": 450, "Mg": 900, "Cl": 3, "SO4": 19000, "HCO3": 0.1}
ALIKE = [f"己四采区东翼运输大巷{number}号水仓" for number in range(1, 13)]
CROWD = [*ALIKE, "north-decline-dewatering-sump-12", *(f"sump-{n}" for n in range(10, 40))]
SITE = f"""
[stations.logger]
[stations.lab]
[stations.probes]
sensors.EC.range = [0, 2000]
sensors.turbidity_ntu.expect_every = "1s"
[stations.sump]
source_model = "{MODELS}/source"
[stations.seep]
source_model = "{MODELS}/source"
[stations.drain]
flow_model = "{MODELS}/toe-drain"
weather = "drain"
[stations.pond]
formulas.load_kg_s = "Se * flow_m3s / 1000"
storage = {{curve = [[0, 0], [4, 3200]], spill_level_m = 4}}
[[limits]]
stations = ["pond"]
signal = "Se"
maximum = "0.1 mg/L"
[stations.shaft]
x_m = 750
y_m = 100
[[rules]]
id = "high-level"
signal = "level_m"
above = 1234.6
level = "critical"
stations = ["logger", "shaft", "sump-12"]
{"".join(f'[stations."{name}"]{chr(10)}' for name in CROWD)}
[plan]
image = "plan.svg"
extent_m = [0, 0, 1000, 500]
[plan.stations]
logger = [20, 30]
lab = [50, 50]
""" + "".join(f'"{name}" = [{2 * place}, 10]\n' for place, name in enumerate(CROWD))
PLAN = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1000 500" onload="alert(1)">
<script>fetch("/from-the-image")</script><path d="M0 250H1000" stroke="grey"/></svg>"""
# The axes are drawn on a canvas.
NOTE_LABELS = """
window.labels = [];
const fillText = CanvasRenderingContext2D.prototype.fillText;
CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
  window.labels.push(text);
  fillText.call(this, text, ...rest);
};
"""

expect.set_options(timeout=20_000)


def at(station, time_s, **values):
    stamp = datetime.fromtimestamp(time_s, UTC).isoformat()
    return {"station": station, "time": stamp, "values": values}


def local(time_s):
    return format_time(time_s, parse_zone(ZONE))[:16]


def readings():
    random = Random(0)
    for step in range(-90, 0):
        level_m = 1234.7 if step == -40 else 1234.57 + step % 7 / 1000
        yield at("logger", NOW + EVERY_S * step, level_m=round(level_m, 3))
        stuck = 7.31 if step > -60 else round(random.gauss(7.3, 0.05), 3)
        yield at("pond", NOW + EVERY_S * step, level_m=2 + step / 900, Se=0.05, flow_m3s=0.5)
        yield at("probes", NOW + EVERY_S * step, pH=stuck, EC=">2000", level_m=1234.4 + step / 1e4)
    for year, iron in ((1961, "<0.5"), (1975, 0.8), (1990, 0.6), (2008, 1.25)):
        yield {"station": "lab", "time": f"{year}-06-01", "values": {"Fe": iron}}
    for step in range(-480, 0):  # limestone water comes in the last fifteen hours
        share = max(step + 30, 0) / 150
        mixed = simulator.water({"sandstone": 1 - share, "limestone": share}, random, 0.02)
        yield at("sump", NOW + 1800 * step, **mixed)
    yield at("seep", NOW - 3 * DAY_S, **water("goaf"))
    yield at("seep", NOW - 2 * DAY_S - 60, **ACID)
    # The last weather is of three days before the clocks went back.
    for day in islice(simulator.days(date(2024, 10, 31) - timedelta(79), 5), 80):
        yield {"station": "drain", "time": str(day.date), "values": day.weather()}
    for step in range(1200):  # a noisy gauge, from 2024-10-11 to the 24th
        yield at("drain", 1_728_650_000 + EVERY_S * step, flow_m3s=random.uniform(0.001, 0.03))
    yield at("shaft", NOW, level_m=1240)
    for step, level_m in enumerate((1240, 1234)):  # a critical alarm that has come and gone
        yield at("sump-12", NOW - 60 + step, level_m=level_m, water_temp_c=14.5)


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mine")
    (folder / "plan.svg").write_text(PLAN)
    (folder / "state").mkdir()
    fill(folder / "state", "logger", NOW - DAY_S, 10, ("level_m", "EC"), {SPIKE_ROW: 1234.876})
    running = DaemonProcess(folder, SITE, site_keys=f'timezone = "{ZONE}"')
    try:
        running.start()
        assert running.post(list(readings()))[1]["rejected"] == []
        seen = {"station": "logger", "by": "Li", "note": "<u>rust-red</u> water"}
        assert http(f"{running.url}/api/commands/observe", seen)[0] == 200
        running.settle()
        yield running
    finally:
        running.kill()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def view(browser, mine):
    """Whatever a test does, no script may fail, and the plan's own must never run."""
    screens = []

    def open_at(path, **options):
        screens.append(one := Screen(browser, mine.url, timezone_id="Asia/Tokyo", **options))
        one.page.add_init_script(NOTE_LABELS)
        one.page.on("dialog", lambda dialog: one.errors.append(dialog.message))
        page = one.open(f"/#/{path}")
        return loaded(page) if path.startswith("station") else page

    yield open_at
    for one in screens:
        one.context.close()
        assert one.errors == []
        assert not any("from-the-image" in url for url in one.requests)


def loaded(page):
    expect(page.locator(".trends")).to_have_attribute("aria-busy", "false")
    return page


def address(page):
    return page.evaluate("location.href")  # `page.url` lags


def chart(page, key):
    return page.locator(f'[data-plot="{key}"]')


def dates(page):
    return [page.locator(f".dates [name={name}]").input_value() for name in ("from", "to")]


def test_a_spike_in_ten_years_is_found_by_dragging_and_back_undoes_it(view):
    page = view("station/logger?span=all")
    expect(page.locator(".remarks")).to_contain_text("Zoom in for every reading")
    level = chart(page, "measured level_m")
    assert max(float(label) for label in page.evaluate("labels") if label[:4] == "1234") >= 1234.8
    level.scroll_into_view_if_needed()
    for _ in range(4):
        start, end = (
            datetime.fromisoformat(text).replace(tzinfo=parse_zone(ZONE)).timestamp()
            for text in dates(page)
        )
        box, before = level.locator(".u-over").bounding_box(), address(page)
        x, y = box["x"] + box["width"] * (SPIKE_S - start) / (end - start), box["y"] + 40
        page.mouse.move(x - box["width"] / 24, y)
        page.mouse.down()
        page.mouse.move(x + box["width"] / 24, y)
        page.mouse.up()
        assert address(loaded(page)) != before
    expect(page.locator(".remarks")).not_to_contain_text("Zoom in")
    page.mouse.move(box["x"] + box["width"] / 2, y)
    expect(level).to_contain_text(f"{local(SPIKE_S).replace('T', ' ')}\nLevel 1234.876 m")
    expect(chart(page, "measured EC")).to_contain_text("µS/cm")  # the charts share the cursor

    zoomed = dates(page)
    assert dates(loaded(page.reload() and page)) == zoomed
    page.go_back()
    until(lambda: dates(page) != zoomed)
    assert address(page) == before


def test_the_keyboard_alone_gives_dates_reads_each_value_zooms_and_moves(view):
    page = view("station/logger")
    page.locator(".dates [name=from]").fill(local(SPIKE_S - 3600))
    page.locator(".dates [name=to]").fill(local(SPIKE_S - 7200))
    page.keyboard.press("Enter")
    expect(page.locator(".period .error")).to_contain_text("a later end")
    page.locator(".dates [name=to]").fill(local(SPIKE_S + 3600))
    page.keyboard.press("Enter")
    assert f"from={local(SPIKE_S - 3600)}:00&to=" in address(loaded(page))

    level = chart(page, "measured level_m")
    for _ in range(20):
        if not level.evaluate("(own) => own === document.activeElement"):
            page.keyboard.press("Tab")
    for key in ("Home", *["ArrowRight"] * 4):
        page.keyboard.press(key)
    expect(level).to_contain_text("Level 1234.876 m")
    page.keyboard.press("+")
    assert dates(loaded(page)) == [local(SPIKE_S - 1800), local(SPIKE_S + 1800)]
    page.keyboard.press("Shift+ArrowLeft")
    assert dates(loaded(page)) == [local(SPIKE_S - 3600), local(SPIKE_S)]
    expect(level).to_be_focused()


@pytest.mark.parametrize("station", ["logger", "lab", "pond", "sump", "drain"])
def test_charts_keep_their_size_once_drawn(view, station):
    page = view(f"station/{station}?from=1960-01-01")
    page.locator(".chart").first.press("-")
    widths = "places => places.map(place => [place.clientWidth, place.firstChild.clientWidth])"
    drawn = loaded(page).locator(".chart").evaluate_all(widths)
    assert all(room == used for room, used in drawn)
    page.locator(".uplot").evaluate_all("plots => plots.forEach(plot => plot.remove())")
    bare = page.locator(".chart").evaluate_all("places => places.map(place => place.clientWidth)")
    assert bare == [room for room, _ in drawn]


def test_the_wheel_zooms_only_with_ctrl_and_a_drag_with_shift_moves(view):
    page = view("station/logger?from=2022-03-01&to=2022-03-08")
    assert dates(page) == ["2022-03-01T00:00", "2022-03-09T00:00"]
    over = chart(page, "measured level_m").locator(".u-over")
    over.hover()
    page.keyboard.down("Control")
    page.mouse.wheel(0, -200)
    page.keyboard.up("Control")
    until(lambda: "T" in address(page))
    assert "2022-03-02T20" < dates(page)[0] < "2022-03-03T04"
    over.hover()  # the first key has taken away the banner about sound
    box, zoomed = over.bounding_box(), address(page)
    page.keyboard.down("Shift")
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 1, box["y"] + 20)
    page.mouse.up()
    until(lambda: address(page) != zoomed)
    assert "2022-02-28T20" < dates(page)[0] < "2022-03-01T04"


def test_old_samples_open_in_view_and_a_bound_stays_a_bound(view):
    page = view("station/lab")
    iron = chart(page, "measured Fe")
    iron.press("Home")
    expect(iron).to_contain_text("1961-06-01 00:00\nIron <0.5 mg/L")
    expect(page.locator("figure .legend")).to_have_text("less than")
    page.get_by_role("button", name="24 h").click()
    expect(page.locator(".remarks")).to_contain_text("No readings in this period")
    page.get_by_role("button", name="Go to 2008-06-01").click()
    loaded(page)
    iron.press("End")
    expect(iron).to_contain_text("Iron 1.25 mg/L")


def test_an_axis_and_the_latest_values_keep_their_digits(view):
    page = view(f"station/logger?from={local(NOW - 20 * EVERY_S)}")
    assert {"1234.570", "1234.572", "1234.576"} <= set(page.evaluate("labels"))
    expect(page.locator(".values")).to_contain_text(["1234.576"])
    up_to = "(all) => import('./static/format.js').then((own) => all.map((x) => own.atMost(x)))"
    assert page.evaluate(up_to, [0.1201, 0.12, 994]) == [0.13, 0.12, 1000]


def test_a_far_limit_is_on_the_scale_until_someone_zooms_in(view):
    page = view("station/pond?span=24h")
    assert "Limit 4: spill level" in page.evaluate("labels")
    page.get_by_role("button", name="Zoom in").press("Enter")
    until(lambda: "↑ Limit 4: spill level" in page.evaluate("labels"))


def test_a_noisy_logger_does_not_bury_the_band(view):
    page = view("station/drain?from=2024-10-12&to=2024-10-23")
    expect(page.locator(".charts .legend")).to_contain_text(["Gauge"])
    # In each column of pixels, the band must show as blue, and wider than the model's line.
    shown = """(canvas) => {
      const [x, width] = [canvas.width / 4 | 0, canvas.width / 2 | 0];
      const { data } = canvas.getContext("2d").getImageData(x, 0, width, canvas.height);
      const blue = Array(width).fill(0);
      for (let at = 0; at < data.length; at += 4) {
        blue[at / 4 % width] += data[at + 3] > 50 && data[at + 2] - data[at] > 35;
      }
      return blue.filter((count) => count >= 10).length / width;
    }"""
    assert chart(page, "hydrograph").locator("canvas").evaluate(shown) > 0.95


def test_the_week_ahead_keeps_its_dates_across_a_clock_change_and_reads_its_band(view):
    page = view("station/drain?from=2024-10-25&to=2024-11-09")
    flow, days = chart(page, "hydrograph"), []
    flow.press("End")
    for _ in range(8):
        days.append(flow.locator(".readout").inner_text().splitlines())
        flow.press("ArrowLeft")
    assert [day[0] for day in days] == [str(date(2024, 11, 7) - timedelta(n)) for n in range(8)]
    assert [day[1].split()[0] for day in days] == ["Forecast,"] * 7 + ["Model"]
    assert all(day[2].startswith("90% band 0.") and day[2].endswith(" m³/s") for day in days)


def test_two_stations_are_overlaid_and_downloaded(view):
    page = view("station/logger?span=24h")
    page.get_by_label("Compare with").select_option("probes")
    level = chart(page, "measured level_m")
    expect(page.locator('figure[data-key="measured level_m"] .legend')).to_contain_text("probes")
    assert address(page).endswith("?span=24h&with=probes")
    level.press("End")  # the observation
    level.press("ArrowLeft")
    for _ in range(5):  # past the other station's alarms
        if "probes 1234.3999 m" not in level.inner_text():
            level.press("ArrowLeft")
    expect(level).to_contain_text("logger 1234.576 m\nprobes 1234.3999 m")

    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").press("Enter")
    assert download.value.suggested_filename.startswith("logger_probes_20")
    with download.value.path().open(encoding="utf-8-sig") as file:
        last = {row["station"]: row for row in csv.DictReader(file)}
    assert (last["logger"]["level_m"], last["probes"]["EC"]) == ("1234.576", ">2000")


def test_alarms_and_observations_are_marked_and_lead_to_their_time(view):
    page = view("station/logger?span=7d")
    page.locator(".marks summary").press("Enter")
    expect(page.locator(".marks")).to_contain_text("Li reports: <u>rust-red</u> water")
    raised = local(NOW - 40 * EVERY_S).replace("T", " ")
    page.locator(".marks tr", has_text="CRITICAL").get_by_role("button", name=raised).press("Enter")
    over = chart(loaded(page), "measured level_m").locator(".u-over")
    over.hover()
    expect(over).to_contain_text("CRITICAL")
    expect(over).to_contain_text("Level 1234.7 m")


def test_formulas_storages_and_permits_have_charts_and_limits(view):
    page = view("station/pond?span=7d")
    for key, words in (("load_kg_s", "0.000025"), ("storage.volume_m3", "m³")):
        chart(page, f"measured {key}").press("Home")
        expect(chart(page, f"measured {key}")).to_contain_text(words)
    assert {"Limit 4: spill level", "Limit 0.1: permit's maximum"} <= set(page.evaluate("labels"))
    expect(page.get_by_role("heading", name="Volume held m³")).to_be_visible()
    minor, every = chart(page, "measured storage.overflow"), page.get_by_text("Chart every signal")
    for count in (0, 1, 0):
        expect(minor).to_have_count(count)
        every.press("Enter")


def test_likelihoods_are_told_from_shares_and_unknown_water_has_no_source(view):
    page = view("station/sump")
    mixing, new = (page.locator(".verdict", has_text=label) for label in ("Mixing in", "New water"))
    expect(mixing).to_contain_text("limestone (")
    for line, words in ((mixing, "% likely) "), (new, "% of the water (")):
        expect(line).to_contain_text(words)
        expect(line).to_contain_text("min ago")
    chart(page, "probability").press("Home")
    expect(chart(page, "probability")).to_contain_text(re.compile(r"\nsandstone >?\d+% likely"))
    expect(page.locator(".water thead")).to_contain_text("Share of the water")

    page = view("station/seep")
    expect(page.locator(".verdict").first).to_have_text("Sourceunknown 2 d ago")
    expect(page.locator(".water")).to_have_text(
        "This water is like no known source, so none is named."
    )
    odds = chart(page, "probability")
    odds.press("End")
    for _ in range(3):
        if "goaf" not in odds.inner_text():
            odds.press("ArrowLeft")
    expect(odds).to_contain_text(local(NOW - 3 * DAY_S).replace("T", " "))


def test_each_source_has_its_own_colour_on_the_piper_diagram_and_can_be_picked_out(view):
    page = view("station/sump")
    shown = "(paths) => [...new Set(paths.map((path) => path.getAttribute('fill')))]"
    dots = page.locator(".known path:not(.faded)")
    assert len(dots.evaluate_all(shown)) == len(simulator.WATERS)
    page.locator(".piper").get_by_role("button", name="goaf").press("Enter")
    assert len(dots.evaluate_all(shown)) == 1
    nine = """async () => {
      const { sourceStyle } = await import("./static/plots.js");
      return [...Array(9).keys()].map((index) => sourceStyle(index).colour);
    }"""
    colours = [bytes.fromhex(colour[1:]) for colour in page.evaluate(nine)]
    assert min(math.dist(*pair) for pair in combinations(colours, 2)) > 50


def test_health_lists_dead_stuck_and_pegged_sensors_that_no_rule_needs(view):
    page = view("health")
    for sensor, state in (("Turbidity", "Dead"), ("pH", "Stuck"), ("EC", "Pegged")):
        row = page.locator(".sensors tr", has=page.get_by_role("cell", name=sensor, exact=True))
        expect(row.filter(has_text="probes")).to_contain_text(state)
    page.keyboard.press("/")
    page.keyboard.type("sump-39")
    expect(page.locator(".sensors tbody tr")).to_have_text(["sump-39Never heard fromEvery sensor"])
    expect(page.locator(".facts").first).to_contain_text("sensors need attention")


def test_the_plan_shows_its_stations_in_their_alarm_colours(view, mine):
    page = view("plan")
    shaft = page.get_by_role("link", name="shaft: CRITICAL")
    expect(shaft.locator("path")).to_have_css("fill", "rgb(196, 22, 28)")
    until(lambda: page.locator(".sheet img").evaluate("(image) => image.naturalWidth"))

    def place():
        image, pin = page.locator(".sheet img").bounding_box(), shaft.locator("path").bounding_box()
        sides = ("x", "width"), ("y", "height")
        return [(pin[at] + pin[size] / 2 - image[at]) / image[size] for at, size in sides]

    until(lambda: place() == pytest.approx([0.75, 0.8], abs=0.01))
    expect(page.locator("main .alarms")).to_contain_text("sump")  # it is not on the plan
    shaft.press("Enter")
    expect(page.get_by_role("heading", name="shaft", exact=True)).to_be_visible()

    with urlopen(f"{mine.url}/api/page/plan") as reply:
        assert reply.headers["Content-Security-Policy"].startswith("sandbox")
        assert reply.headers["Content-Disposition"] == "attachment"


def test_on_a_crowded_plan_the_keyboard_reaches_the_alarms_and_finds_any_station(view):
    page = view("plan", viewport=DESK)
    expect(page.get_by_role("link", name="sump-12: CRITICAL")).to_be_visible()  # gone, and unseen
    page.get_by_role("button", name="4×").focus()  # noqa: RUF001
    page.keyboard.press("Tab")
    expect(page.locator(".pin:focus")).to_have_class(re.compile("critical"))
    page.keyboard.press("/")
    page.keyboard.type("水仓")
    expect(page.locator(".pin.named")).to_have_count(len(ALIKE))
    assert 0 < page.locator(".named text:visible").count() < len(ALIKE)  # none lies on another
    page.get_by_role("searchbox").fill(ALIKE[10])
    expect(page.locator(".named text:visible")).to_have_text([ALIKE[10]])
    for key in (*["Tab"] * 4, "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name=ALIKE[10])).to_be_visible()


def test_a_plan_that_is_no_image_is_not_served_and_its_stations_still_show(view, mine):
    image = mine.site.with_name("plan.svg")
    image.write_text("secret")
    try:
        page = view("plan")
        expect(page.locator("main .banner")).to_contain_text("as PNG")
        expect(page.get_by_role("link", name="shaft: CRITICAL")).to_be_visible()
    finally:
        image.write_text(PLAN)


VIEWS = {
    "": ".storage-lines",
    "plan": ".pin",
    "health": ".sensors td",
    "station/sump?span=7d&with=logger": '[aria-busy="false"] .u-over',
    "station/pond": '[aria-busy="false"] .tank',
    "station/drain": ".forecast",
    f"station/{CROWD[12]}": ".name .breakable",
}


def each_view(page):
    for path, ready in VIEWS.items():
        page.evaluate("(path) => { location.hash = `#/${path}` }", path)
        page.locator(ready).first.wait_for()
        yield path


@pytest.mark.parametrize(("size", "locale"), [(PHONE, "en"), (PHONE, "zh-CN"), (DESK, "en")])
def test_each_view_fits_the_screen_and_breaks_no_word(view, size, locale):
    page = view("", viewport=size, locale=locale)
    for path in each_view(page):
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"], path
        assert page.evaluate(BROKEN_WORDS) == [], path


def test_in_chinese_the_only_english_is_the_sites_own_names(view):
    page = view("", locale="zh-CN")
    theirs = {*re.findall("[a-z]+", SITE + " ".join(simulator.WATERS)), "meq"}
    theirs -= {"storage", "source", "flow", "spill", "maximum", "model", "plan", "range"}
    said = """(main) => {
      const own = main.cloneNode(true);
      own.querySelectorAll(".alarms, .marks td").forEach((rows) => rows.remove());
      const labels = [...own.querySelectorAll("*")].flatMap((part) => [
        part.ariaLabel, part.title, ...[...part.childNodes].map((node) => node.data),
      ]);
      return [...labels, ...window.labels].join(" ");
    }"""
    for path in each_view(page):
        words = set(
            re.findall("[A-Z]?[a-z]{3,}", re.sub("`.*?`", "", page.locator("main").evaluate(said)))
        )
        assert words - theirs <= {"Piper", "Shift"}, path


@pytest.mark.parametrize("size", [PHONE, WALL])
def test_names_that_differ_only_near_their_end_are_whole_tiles(view, size):
    page = view("", viewport=size)
    expect(page.locator(".roll a", has_text="水仓")).to_have_text(ALIKE)
    widths = page.locator(".roll a").evaluate_all(
        "(all) => all.map((own) => [own.textContent, own.clientWidth, own.scrollWidth])"
    )
    assert [name for name, room, needed in widths if needed > room] == []
    room = {name: room for name, room, _ in widths}
    assert room[ALIKE[0]] > 2 * room["sump-12"]  # a long name widens no other's tile


@pytest.mark.parametrize(
    "query", ["", "from=5&to=5", "from=nan&to=9", "from=0&to=inf", "from=-1e300&to=0", "span=9d"]
)
def test_a_bad_period_is_refused(mine, query):
    status, answer = http(f"{mine.url}/api/page/trends?station=lab&{query}")
    assert status == 400
    assert "`span`" in answer["error"]


def test_a_bad_address_says_so_and_shows_the_usual_period(view):
    page = view("station/lab?from=yesterday&to=2020-13-45&with=nowhere")
    expect(page.locator(".period .error")).to_contain_text("such as 2027-03-01")
    expect(page.locator(".remarks")).to_contain_text("There is no station nowhere")
    expect(chart(page, "measured Fe")).to_be_visible()
