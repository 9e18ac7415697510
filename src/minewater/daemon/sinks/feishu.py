"""Feishu and Lark, by a group's custom bot."""

import base64
import hmac
import time

from minewater.core.words import say
from minewater.daemon.sinks.channel import Chat
from minewater.daemon.sinks.http import check_code
from minewater.site.channels import SignedChat
from minewater.site.file import Site

TOO_FAST = (11232,)
OURS = {
    19021: say("check-bot-secret"),
    19022: say("check-bot-addresses"),
}


class Feishu(Chat):
    gap_s = 0.65  # 100 in a minute
    most_bytes = 8000  # the request may be 20 KB, and JSON's escapes can double the text

    def __init__(self, kind: str, settings: SignedChat, site: Site) -> None:
        super().__init__(kind, settings, site)
        self._secret = settings.secret("secret")

    async def say(self, text: str) -> None:
        body = {"msg_type": "text", "content": {"text": text}}
        if self._secret:
            # Unlike DingTalk's: seconds, and the string is the key that signs an empty message.
            now_s = str(int(time.time()))
            mac = hmac.digest(f"{now_s}\n{self._secret}".encode(), b"", "sha256")
            body |= {"timestamp": now_s, "sign": base64.b64encode(mac).decode()}
        check_code(await self.http.call(body), "code", TOO_FAST, OURS)
