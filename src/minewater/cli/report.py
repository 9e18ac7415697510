import time
from pathlib import Path

import click
import msgspec

from minewater.cli.common import FOLDER, json_option, site_argument
from minewater.cli.terminal import say, write_json
from minewater.core.errors import UserError


@click.command("report")
@site_argument
@click.option("--month", metavar="YYYY-MM", help="Default: the last whole month.")
@click.option("--out", type=FOLDER, help="Folder for the HTML file and the workbook.")
@click.option("--language", type=click.Choice(["en", "zh"]), help="Default: the site file's.")
@json_option
def command(
    site_path: Path, month: str | None, out: Path | None, language: str | None, as_json: bool
) -> None:
    """Write a month's report from the record, while the daemon runs or not."""
    from minewater.core.times import site_day
    from minewater.daemon.report.files import write_report
    from minewater.daemon.report.month import Month
    from minewater.daemon.report.report import Report
    from minewater.processors.permit.calendar import month_name, month_of
    from minewater.site.last_good import running_site

    if not (out or as_json):
        raise UserError("give --out with a folder for the report, or --json, or both")
    site, now = running_site(site_path), time.time()
    figures = Month(site, month or month_name(month_of(site_day(now, site.zone)) - 1), now)
    if out:
        report = Report(figures, language)
        paths = write_report(report, out)
        for line in (*(note.text for note in report.opening[:-1]), *map(str, paths)):
            say(line, err=as_json)
    if as_json:
        write_json(msgspec.json.Encoder().encode_lines([own.to_json() for own in figures.limits]))
