import email
import email.policy

from aiosmtpd.controller import Controller

from tests.support.waiting import free_port


class Mailbox:
    """A mail server. Each of `answers` refuses one letter."""

    def __init__(self, tls=None):
        self.answers, self.letters = [], []
        server = Controller(
            self, hostname="127.0.0.1", port=free_port(), ready_timeout=60, tls_context=tls
        )
        server.start()
        self.close = server.stop
        scheme = "mailtos" if tls else "mailto"
        self.url = f"{scheme}://127.0.0.1:{server.port}?from=mine@example.com&to=shift@example.com"

    async def handle_DATA(self, server, session, envelope):
        if self.answers:
            return self.answers.pop()
        self.letters.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"
