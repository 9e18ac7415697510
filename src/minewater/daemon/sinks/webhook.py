"""Posts each alarm as JSON, with Standard Webhooks headers."""

import re
from datetime import UTC, datetime
from urllib.parse import urlsplit

import msgspec
from standardwebhooks import Webhook as Signer

from minewater.core.errors import UserError
from minewater.core.events import Alarm
from minewater.daemon.sinks.channel import Channel
from minewater.site.channels import Webhook
from minewater.site.file import Site

BUSY_STATUSES = (407, 408, 429, 502, 503, 504)
# These robots cannot read our JSON, and say so inside an HTTP 200.
ROBOTS = {
    "oapi.dingtalk.com": "dingtalk",
    "qyapi.weixin.qq.com": "wecom",
    "open.feishu.cn": "feishu",
    "open.larksuite.com": "feishu",
}


class WebhookChannel(Channel):
    def __init__(self, kind: str, settings: Webhook, site: Site) -> None:
        super().__init__(kind, settings, site)
        if table := ROBOTS.get(urlsplit(self.url).hostname or ""):
            raise UserError(f"this robot would drop each alarm unseen: use a [[{table}]] table")
        secret = settings.secret("secret")
        self._signer = _signer(secret) if secret else None

    async def deliver(self, alarms: list[Alarm]) -> None:
        (alarm,) = alarms
        body = msgspec.json.encode(alarm.to_json(self.site.zone))
        now = datetime.now(UTC)  # each retry is signed afresh, or it would look like a replay
        headers = {"webhook-id": alarm.id, "webhook-timestamp": str(int(now.timestamp()))}
        if self._signer:
            headers["webhook-signature"] = self._signer.sign(alarm.id, now, body.decode())
        # A site's own receiver may fail in any way on one alarm, and take the next.
        await self.http.call(body, headers=headers, refusal=lambda s: s not in BUSY_STATUSES)


def _signer(secret: str) -> Signer:
    key = secret.removeprefix("whsec_").rstrip("=")
    if not re.fullmatch(r"[A-Za-z0-9+/]{22,}", key) or len(key) % 4 == 1:
        raise UserError(
            "the secret must be at least 16 bytes in base64: "
            "make one with `echo whsec_$(openssl rand -base64 32)`"
        )
    return Signer(secret)
