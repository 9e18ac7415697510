"""WeCom, by a group's robot. It has no signature: the key in the URL is the only secret."""

from minewater.core.words import say
from minewater.daemon.sinks.channel import Chat
from minewater.daemon.sinks.http import check_code

TOO_FAST = (45009,)
OURS = {-1: say("wecom-busy"), 93000: say("check-key")}


class WeCom(Chat):
    gap_s = 3.2  # 20 in a minute
    most_bytes = 2048

    async def say(self, text: str) -> None:
        answer = await self.http.call({"msgtype": "text", "text": {"content": text}})
        check_code(answer, "errcode", TOO_FAST, OURS)
