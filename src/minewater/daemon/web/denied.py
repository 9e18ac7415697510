"""A request that the daemon will not carry out."""

from math import ceil

from aiohttp import web

from minewater.core.words import worded


class Denied(Exception):
    """`reason` is for programs. The page words `code` and its `parts` for people."""

    def __init__(self, status: int, reason: str, code: str = "", *parts: str | int) -> None:
        super().__init__(reason)
        self.status, self.code, self.parts = status, code, parts

    def reply(self, language: str) -> web.Response:
        coded = {"code": self.code, "parts": self.parts} if self.code else {}
        return web.json_response({"error": worded(str(self), language)} | coded, status=self.status)


class Throttled(Denied):
    def __init__(self, wait_s: float) -> None:
        self.wait_s = ceil(wait_s)
        super().__init__(429, f"too many tries: wait {self.wait_s} s", "throttled", self.wait_s)

    def reply(self, language: str) -> web.Response:
        response = super().reply(language)
        response.headers["Retry-After"] = str(self.wait_s)
        return response
