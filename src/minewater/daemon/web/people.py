"""The daemon's knowledge of people: their accounts, and the word of a sign-on proxy."""

import asyncio
import ipaddress
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from aiohttp import web

from minewater.core.errors import UserError, quote
from minewater.core.names import folded
from minewater.core.quantities import check_name
from minewater.daemon.store.accounts import ACCOUNTS, Account, is_password, read_accounts
from minewater.daemon.web.denied import Throttled
from minewater.site.file import Http

MOST_WAITING = 8  # passwords to be checked

# One thread, so that guesses never take those that ingest needs, nor more than one hash's memory.
_hasher = ThreadPoolExecutor(1, "passwords")


class People:
    def __init__(self, settings: Http, folder: Path) -> None:
        self.fault = ""  # why the file of accounts cannot be read
        self.sign_on_header = settings.sign_on_header
        self._proxies = _proxies(settings)
        self._folder = folder
        self._accounts: dict[str, Account] = {}
        self._stamp: object = None
        self._waiting = 0

    def accounts(self) -> dict[str, Account]:
        """As the file now is, or while it cannot be read, as it last was."""
        stamp: object
        try:
            status = (self._folder / ACCOUNTS).stat()
            stamp = status.st_ino, status.st_mtime_ns, status.st_size
        except OSError:
            stamp = None
        if stamp != self._stamp or self.fault:
            try:
                self._accounts, self._stamp, self.fault = read_accounts(self._folder), stamp, ""
            except UserError as error:
                self.fault = str(error)
        return self._accounts

    def are_named(self) -> bool:
        """Whether the site has accounts. A damaged file does not open it to all."""
        return bool(self.accounts() or self.fault)

    async def with_password(self, name: str, password: str) -> Account | None:
        if self._waiting >= MOST_WAITING:
            raise Throttled(2)
        account = self.accounts().get(folded(name))
        check = partial(is_password, password, account.password_hash if account else "")
        self._waiting += 1
        try:
            right = await asyncio.get_running_loop().run_in_executor(_hasher, check)
        finally:
            self._waiting -= 1
        return account if right else None

    def signed_on(self, request: web.Request) -> Account | None:
        """Whoever the proxy names may view. Only an account makes them an operator."""
        names = request.headers.getall(self.sign_on_header, []) if self.sign_on_header else []
        if len(names) != 1:  # a proxy that adds to the browser's own header gives two
            return None
        try:
            name, peer = check_name(names[0].strip()), ipaddress.ip_address(request.remote or "")
        except ValueError:
            return None
        peer = getattr(peer, "ipv4_mapped", None) or peer
        if not any(peer in network for network in self._proxies):
            return None
        return self.accounts().get(folded(name)) or Account(name, "viewer")


def _proxies(settings: Http) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    header = settings.sign_on_header
    if bool(header) != bool(settings.sign_on_from):
        raise UserError("http: `sign_on_header` and `sign_on_from` go together: give both")
    if header and not re.fullmatch(r"[\w-]+", header, re.ASCII):
        raise UserError('http: give `sign_on_header` as a name such as "X-Forwarded-User"')
    if header and not settings.has_secret("view_token"):
        raise UserError("http: behind a sign-on proxy, set both feed_token_env and view_token_env")
    networks = []
    for given in settings.sign_on_from:
        try:
            networks.append(network := ipaddress.ip_network(given))
        except ValueError:
            network = None
        if not (network and network.prefixlen):
            fix = 'give the address of the proxy, such as "127.0.0.1"'
            raise UserError(f"http: `sign_on_from` has {quote(given)}: {fix}")
    return networks
