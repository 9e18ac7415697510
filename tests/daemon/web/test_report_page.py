"""The example of docs/permit.md on a running daemon, and its report as a download."""

import re
from pathlib import Path

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.support.daemon import DaemonProcess, cli, cli_json
from tests.support.waiting import http

MANUAL = (Path(__file__).parents[3] / "docs" / "permit.md").read_text("utf-8")


def blocks(kind):
    return re.findall(f"```{kind}\n(.*?)```", MANUAL, re.DOTALL)


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    folder, tables = tmp_path_factory.mktemp("permit"), "".join(blocks("toml"))
    zone = re.search("timezone = .*", tables)[0]
    running = DaemonProcess(folder, tables.partition(zone)[2], site_keys=zone)
    running.start()
    (folder / "lab.csv").write_text(blocks("csv")[0])
    cli("send", running.site, folder / "lab.csv")
    running.settle()
    yield running
    running.kill()


def test_the_manuals_example_warns_and_reports(mine):
    assert re.search("^> (.*)", MANUAL, re.MULTILINE)[1] in cli("alarms", mine.site).stdout
    lines = cli_json("report", mine.site, "--month", "2026-05")
    assert [(own["mean"], own["verdict"]) for own in lines] == [(0.047, "met"), (None, "no result")]
    assert mine.get("/api/report?month=2026-05&format=json") == lines
    assert all(f"`{field}`" in MANUAL for field in lines[0])


def test_the_page_downloads_both_files_in_its_language(mine, screen, tmp_path):
    page = screen(mine).open()
    page.get_by_role("link", name="Report", exact=True).click()
    page.get_by_label("Month").select_option("2026-05")

    def download(label):
        with page.expect_download() as caught:
            page.get_by_role("button", name=label).click()
        caught.value.save_as(path := tmp_path / caught.value.suggested_filename)
        return path

    assert "<td>A3</td>" in download("Download to read or print").read_text("utf-8")
    page.get_by_role("button", name="中文").click()
    assert (path := download("下载工作簿")).name == "report-2026-05.xlsx"
    assert openpyxl.load_workbook(path)["样品明细"].max_row == 4

    page.route("**/api/report?*", lambda route: route.fulfill(status=502, body="<html>"))
    page.get_by_role("button", name="下载工作簿").click()
    expect(page.locator(".report")).to_contain_text("报表未能生成")
    expect(page.locator(".report")).not_to_contain_text("JSON")


@pytest.mark.parametrize("query", ["", "month=May", "month=2026-05&format=pdf", "mnth=2026-05"])
def test_a_bad_request_is_refused(mine, query):
    assert http(f"{mine.url}/api/report?{query}")[0] == 400


def test_the_report_needs_the_view_token(guarded):
    url = f"{guarded.url}/api/report?month=2026-05"
    assert http(url)[0] == 401 and http(url, headers=guarded.bearer["feed"])[0] in (401, 403)
    assert http(url, headers=guarded.bearer["view"])[0] == 200
