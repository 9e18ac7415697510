"""Microsoft Teams, by a Workflows webhook."""

import re

from minewater.core.words import say
from minewater.daemon.sinks.channel import Chat
from minewater.daemon.sinks.sink import Throttled, Unreachable


class Teams(Chat):
    gap_s = 12.0  # a flow's bot may post 25 times in 5 minutes, and a 202 would hide the excess
    most_bytes = 4000  # with each line's wrapping, the card stays under 28 KB

    async def say(self, text: str) -> None:
        link = self.wording.link
        card = {
            "type": "AdaptiveCard",
            "version": "1.2",
            "body": [
                # Unlike a TextBlock, a TextRun is never read as Markdown.
                {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]}
                | ({"spacing": "None"} if number else {"separator": True})
                for block in text.split("\n\n")
                for number, line in enumerate(block.splitlines())
                if line != link
            ],
            "actions": [{"type": "Action.OpenUrl", "title": link, "url": link}] if link else [],
        }
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
        answer = await self.http.call({"type": "message", "attachments": [attachment]})
        if b"<html" in answer.lower():
            raise Unreachable(say("not-from", service="Teams"))
        # The older connector URLs report a failure inside HTTP 200.
        if failed := re.search(rb"HTTP error (\d{3})", answer):
            status = int(failed[1])
            raise (Throttled if status == 429 else Unreachable)(say("teams-reports", status=status))
