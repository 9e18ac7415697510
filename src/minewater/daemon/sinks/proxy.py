"""Which proxy, if any, a request goes through."""

import ipaddress
import os
from urllib.parse import urlsplit

from minewater.core.errors import UserError
from minewater.core.words import say
from minewater.site.channels import NO_PROXY, Outbound, check_proxy, is_web
from minewater.site.settings import is_loopback


class Proxies:
    """A table's own proxy, or else the environment's. Their URLs may hold a password."""

    def __init__(self, table: Outbound) -> None:
        own = table.proxy or table.secret("proxy")
        self.own = _checked(own, "proxy") if own else None

    def for_url(self, url: str) -> str | None:
        if self.own:
            return None if self.own == NO_PROXY else self.own
        if not is_web(url):
            return None
        parts = urlsplit(url)
        host, variable = (parts.hostname or "").rstrip("."), f"{parts.scheme.upper()}_PROXY"
        port = parts.port or (443 if parts.scheme == "https" else 80)
        exempt = _environment("NO_PROXY").lower().replace(",", " ").split()
        if _is_local(host) or any(_covers(entry, host, port) for entry in exempt):
            return None
        proxy = _environment(variable)
        return _checked(proxy if "://" in proxy else f"http://{proxy}", variable) if proxy else None


def _environment(variable: str) -> str:
    """Lower case comes first, as it does for curl."""
    return (os.environ.get(variable.lower()) or os.environ.get(variable, "")).strip()


def _checked(proxy: str, place: str) -> str:
    try:
        check_proxy(proxy, place)
    except ValueError as error:
        raise UserError(str(error)) from None
    return proxy


def _is_local(host: str) -> bool:
    """A name with no dot, such as a Compose service's, means nothing to a proxy."""
    return is_loopback(host) or host.endswith(".localhost") or not {".", ":"} & set(host)


def _covers(entry: str, host: str, port: int) -> bool:
    """An entry of NO_PROXY is `*`, a network, or a domain with or without a port."""
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        domain = entry.removesuffix(f":{port}").strip("*.[]")
        return entry == "*" or host == domain or host.endswith(f".{domain}")


def with_way(fault: str, proxied: bool) -> str:
    """Say that it went through the proxy, since the fault may be the proxy's own."""
    return say("by-proxy", what=fault) if proxied else fault
