"""DingTalk, by a group's custom robot."""

import base64
import hmac
import time

from minewater.core.words import say
from minewater.daemon.sinks.channel import Chat
from minewater.daemon.sinks.http import check_code
from minewater.site.channels import SignedChat
from minewater.site.file import Site

TOO_FAST = (130101, 410100)
OURS = {
    -1: say("dingtalk-busy"),
    400013: say("group-disbanded"),
    400101: say("check-token"),
    400102: say("robot-off"),
    400106: say("robot-not-in-group"),
    310000: say("check-robot"),
}


class DingTalk(Chat):
    gap_s = 3.2  # more than 20 in a minute blocks the robot for 10 minutes
    most_bytes = 4000

    def __init__(self, kind: str, settings: SignedChat, site: Site) -> None:
        super().__init__(kind, settings, site)
        self._secret = settings.secret("secret")

    async def say(self, text: str) -> None:
        query = {}
        if self._secret:
            now_ms = str(round(time.time() * 1000))
            mac = hmac.digest(self._secret.encode(), f"{now_ms}\n{self._secret}".encode(), "sha256")
            query = {"timestamp": now_ms, "sign": base64.b64encode(mac).decode()}
        answer = await self.http.call({"msgtype": "text", "text": {"content": text}}, query)
        check_code(answer, "errcode", TOO_FAST, OURS)
