"""Slack, by an incoming webhook."""

import html

from minewater.core.words import say
from minewater.daemon.sinks.channel import Chat
from minewater.daemon.sinks.sink import Unreachable


class Slack(Chat):
    gap_s = 1.0
    most_bytes = 3500

    async def say(self, text: str) -> None:
        body = {"text": html.escape(text, quote=False), "mrkdwn": False, "unfurl_links": False}
        if (await self.http.call(body)).strip() != b"ok":
            raise Unreachable(say("not-from", service="Slack"))
