"""The month's report, as a download."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from minewater.core.errors import Damaged, UserError, quote
from minewater.daemon.report.files import FORMS
from minewater.daemon.report.month import Month
from minewater.daemon.report.report import Report
from minewater.daemon.runtime import Unavailable
from minewater.daemon.web.access import Denied
from minewater.daemon.web.replies import Host, as_json

MOST_AT_ONCE = 3
KINDS = {
    "html": "text/html; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
CHOICES = {"format": (*KINDS, "json"), "language": ("en", "zh")}


class ReportRoutes:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._thread = ThreadPoolExecutor(1, "report")  # never one that ingest needs
        self._under_way = 0
        self._stopping = False

    async def stop(self, _: web.Application) -> None:
        self._stopping = True

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/report", self._report, allow_head=False)]

    async def _report(self, request: web.Request) -> web.Response:
        query, daemon = request.query, self._host.daemon
        for key, given in query.items():
            if key != "month" and key not in CHOICES:
                raise Denied(
                    400, f"there is no parameter {quote(key)}: use month, format, language"
                )
            if given not in CHOICES.get(key, [given]):
                raise Denied(400, f"give `{key}` as one of {', '.join(CHOICES[key])}")
        form, site, now = query.get("format", "html"), daemon.site, daemon.clock()

        def check() -> None:
            if self._stopping or request.transport is None or request.transport.is_closing():
                raise Unavailable("the daemon is stopping, or the connection has closed")

        def make() -> web.Response:
            month = Month(site, query.get("month", ""), now, check)
            if form == "json":
                return as_json([own.to_json() for own in month.limits])
            report = Report(month, query.get("language"))
            saved_as = f'attachment; filename="{report.name}.{form}"'
            headers = {"Content-Type": KINDS[form], "Content-Disposition": saved_as}
            return web.Response(body=FORMS[form](report), headers=headers)

        if self._under_way >= MOST_AT_ONCE:
            raise Unavailable("too many reports are waiting")
        self._under_way += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, make)
        except Damaged as error:
            raise Unavailable(str(error)) from None
        except UserError as error:
            raise Denied(400, str(error)) from None
        finally:
            self._under_way -= 1
