"""Email, SMS and Apprise's other services."""

import asyncio

from minewater.core.errors import UserError
from minewater.core.words import say
from minewater.daemon.sinks.apprise_services import MAIL, OWN_TABLES, TRUSTED
from minewater.daemon.sinks.channel import Chat
from minewater.daemon.sinks.proxy import Proxies, with_way
from minewater.daemon.sinks.sink import Unreachable
from minewater.site.channels import NO_PROXY, Apprise
from minewater.site.file import Site

LEAST_BYTES = 2048  # one alarm may take this much, in several texts if need be


class AppriseChannel(Chat):
    gap_s = 2.0

    def __init__(self, kind: str, settings: Apprise, site: Site) -> None:
        import apprise  # slow, so only for a site that uses it

        from minewater.daemon.sinks import apprise_network

        super().__init__(kind, settings, site)
        apprise_network.install()
        self._attempt, self._proxies = apprise_network.attempt, Proxies(settings)
        service = apprise.Apprise.instantiate(self.url)
        if service is None:
            raise UserError("Apprise cannot use the URL: see its documentation for the service")
        plugin = type(service).__module__.removeprefix("apprise.plugins.").partition(".")[0]
        _check_trusted(plugin)
        if plugin == MAIL and self._proxies.own not in (None, NO_PROXY):
            raise UserError("mail cannot use a web proxy: remove `proxy`, and name a mail relay")
        if len(service) > 1:  # one bad address would have the others told again without end
            raise UserError("give each recipient its own [[apprise]] table")
        # Either could turn a failure into a success: a redirect may end at a sign-in page.
        service.optional = service.redirects = False
        service.overflow_mode = apprise.OverflowMode.SPLIT
        self._service = apprise.Apprise()
        self._service.add(service)
        self._has_subject = service.title_maxlen > 0
        timeout_s = settings.timeout.seconds
        service.socket_connect_timeout = service.socket_read_timeout = timeout_s
        self.most_bytes = max(service.body_maxlen, LEAST_BYTES)

    async def say(self, text: str) -> None:
        subject = text.partition("\n")[0] if self._has_subject else ""
        with self._attempt(self._proxies) as attempt:
            # Declared as text, it is escaped for a service that takes HTML or Markdown.
            sent = await asyncio.to_thread(self._service.notify, text, subject, body_format="text")
        if not sent:
            why = attempt.fault or say("check-account")
            what = with_way(say("apprise-failed"), attempt.proxied)
            raise Unreachable(say("because", what=what, why=why))


def _check_trusted(plugin: str) -> None:
    if table := OWN_TABLES.get(plugin):
        raise UserError(f"Apprise hides this service's errors: use a [[{table}]] table")
    if plugin not in TRUSTED:
        raise UserError(
            f"Apprise's {plugin} plugin is not known to report a refused message, so an alarm "
            f"could be lost unseen: use one of {', '.join(sorted(TRUSTED))}"
        )
