import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.waiting import free_port


class Receiver:
    """A webhook receiver. Set `answer` to inject a fault; it returns a status and headers."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/hook"
        self.attempts = []
        self.alarms = []
        self.answer = lambda alarm: (200, {})
        self._server = None

    def start(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                length = int(self.headers["Content-Length"])
                if len(body := self.rfile.read(length)) < length:
                    return
                receiver.attempts.append((dict(self.headers), body))
                status, headers = receiver.answer(alarm := json.loads(body))
                if status == 200:
                    receiver.alarms.append(alarm)
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def steps(self):
        return [(alarm["rule"], alarm["state"]) for alarm in self.alarms]

    def toml(self, keys=""):
        return f'\n[[webhooks]]\nurl = "{self.url}"\n{keys}\n'

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
