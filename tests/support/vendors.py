"""Loopback mocks of the notification services, with their signatures, limits and errors."""

import base64
import hashlib
import hmac
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

SECRET = "SECdeep-down"


def signed(key, message):
    mac = hmac.new(key.encode(), message.encode(), hashlib.sha256)
    return base64.b64encode(mac.digest()).decode()


class Vendor:
    """Each of `faults` is a status, headers and body, and answers one request."""

    table = ""
    keys = ""
    limit = (10**6, 1)  # so many requests in so many seconds
    too_fast = (429, {"Retry-After": "1"}, "")

    def __init__(self, tls=None):
        self.clock = time.monotonic
        self.faults, self.times, self.texts, self.bodies = [], [], [], []
        self.throttled = 0
        vendor = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, headers, body = vendor.answer(
                    dict(parse_qsl(urlsplit(self.path).query)), raw
                )
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}/send?access_token=t0ken"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def answer(self, query, raw):
        self.times.append(now := self.clock())
        count, span_s = self.limit
        if sum(now - then < span_s - 1e-6 for then in self.times) > count:
            self.throttled += 1
            return self.too_fast
        if self.faults:
            return self.faults.pop(0)
        self.bodies.append(json.loads(raw or "null"))
        return self.judge(query, self.bodies[-1], len(raw))

    def judge(self, query, body, size):
        return 200, {}, ""

    def toml(self, keys=""):
        return f'\n[[{self.table}]]\nurl = "{self.url}"\n{self.keys}\n{keys}\n'

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Slack(Vendor):
    table, limit = "slack", (1, 1)
    error = (404, {}, "no_service")

    def judge(self, query, body, size):
        if not body.get("text") or len(body["text"]) > 40_000 or body.get("mrkdwn", True):
            return 400, {}, "invalid_payload"
        self.texts.append(body["text"])
        return 200, {}, "ok"


class Teams(Vendor):
    table, limit = "teams", (25, 300)
    error = (200, {}, "Microsoft Teams endpoint returned HTTP error 413")

    def judge(self, query, body, size):
        (attachment,) = body["attachments"]
        card = attachment["content"]
        is_card = attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        if is_card and card["type"] == "AdaptiveCard" and size <= 28_000:
            lines = [run["text"] for block in card["body"] for run in block["inlines"]]
            self.texts.append("\n".join(lines + [action["url"] for action in card["actions"]]))
        return 202, {}, ""  # whether or not the card will be shown


class DingTalk(Vendor):
    table, keys, limit = "dingtalk", 'secret_env = "CHAT_SECRET"', (20, 60)
    too_fast = (200, {}, {"errcode": 410100})
    error = (200, {}, {"errcode": 310000, "errmsg": "t0ken"})

    def judge(self, query, body, size):
        stamp = query.get("timestamp", "0")
        fresh = abs(int(stamp) / 1000 - time.time()) < 3600
        if not fresh or query["sign"] != signed(SECRET, f"{stamp}\n{SECRET}"):
            return self.error
        if query["access_token"] != "t0ken" or body["msgtype"] != "text":
            return 200, {}, {"errcode": 400101}
        self.texts.append(body["text"]["content"])
        return 200, {}, {"errcode": 0}


class WeCom(Vendor):
    table, limit = "wecom", (20, 60)
    too_fast = (200, {}, {"errcode": 45009})
    error = (200, {}, {"errcode": 93000, "errmsg": "t0ken"})

    def judge(self, query, body, size):
        if len(text := body["text"]["content"].encode()) > 2048 or b"poison" in text:
            return 200, {}, {"errcode": 40058}
        self.texts.append(text.decode())
        return 200, {}, {"errcode": 0}


class Feishu(Vendor):
    table, keys, limit = "feishu", 'secret_env = "CHAT_SECRET"', (100, 60)
    too_fast = (200, {}, {"code": 11232})
    error = (200, {}, {"code": 19021, "msg": "t0ken"})

    def judge(self, query, body, size):
        stamp = body.get("timestamp", "0")
        if abs(int(stamp) - time.time()) > 3600 or body["sign"] != signed(f"{stamp}\n{SECRET}", ""):
            return self.error
        if size > 20_000 or body["msg_type"] != "text":
            return 200, {}, {"code": 9499}
        self.texts.append(body["content"]["text"])
        return 200, {}, {"code": 0}


class PagerDuty(Vendor):
    table, keys, limit = "pagerduty", 'routing_key_env = "CHAT_SECRET"', (120, 60)
    error = (400, {}, {"status": "invalid event"})

    def __init__(self):
        super().__init__()
        self.incidents = {}

    def judge(self, query, body, size):
        key, action = body["dedup_key"], body["event_action"]
        if body["routing_key"] != SECRET or len(key) > 255 or size > 512_000:
            return self.error
        if action == "trigger":
            payload = body["payload"]
            severe = payload["severity"] in ("critical", "error", "warning", "info")
            if not (severe and payload["source"] and 0 < len(payload["summary"]) <= 1024):
                return self.error
            if key not in self.incidents:  # only a new incident calls anyone
                self.incidents[key] = action
                self.texts.append(payload["custom_details"]["message"])
        elif action == "resolve":
            self.incidents.pop(key, None)
        elif key in self.incidents:
            self.incidents[key] = action
        return 202, {}, {"status": "success", "dedup_key": key}


ALL = [Slack, Teams, DingTalk, WeCom, Feishu, PagerDuty]
