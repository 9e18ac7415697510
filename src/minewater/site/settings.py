"""What every table of the site file is made of: secrets, durations and addresses."""

import difflib
import ipaddress
import os
import re
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from minewater.core.errors import UserError, quote
from minewater.core.series.registry import QUANTITIES

Days = Annotated[float, Meta(gt=0, le=36500)]


class Duration:
    """Written "5m" in the site file."""

    def __init__(self, seconds: float = 0.0) -> None:
        self.seconds = seconds

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Duration) and other.seconds == self.seconds

    def __repr__(self) -> str:
        return f"Duration({self.seconds})"

    def __hash__(self) -> int:
        return hash(self.seconds)


class Table(Struct, forbid_unknown_fields=True):
    def has_secret(self, key: str) -> bool:
        return bool(getattr(self, f"{key}_env") or getattr(self, f"{key}_file"))

    def secret(self, key: str) -> str | None:
        """Read `KEY_env` or `KEY_file`, only when needed: `replay` needs no secrets."""
        variable, path = getattr(self, f"{key}_env"), getattr(self, f"{key}_file")
        if variable and path:
            raise UserError(f"give either {key}_env or {key}_file, not both")
        if variable:
            place, text = variable_in_words(variable), os.environ.get(variable, "")
        elif path and not path.is_file():  # not quoted, as it may be the secret itself
            raise UserError(f"{key}_file names no file: put the secret in one, and give its path")
        elif path:
            place, text = f"the file {path}", path.read_text("utf-8-sig", errors="replace")
        else:
            return None
        if not re.fullmatch(r"[ -~]+", text.strip()):
            raise UserError(f"{key}: put the secret in {place}, as one line of ASCII text")
        return text.strip()


def variable_in_words(name: str) -> str:
    """People paste the secret itself in place of its variable's name."""
    if re.fullmatch(r"[A-Z]+(_[A-Z\d]+)*", name):
        return f"the environment variable {name}"
    return "the environment variable that its `_env` key names"


def split_address(key: str, address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not re.fullmatch(r"[^/@\s]+", host) or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"write `{key}` as a host and a port, with a colon between")
    return host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_url(url: str) -> None:
    """The message never repeats the URL, which may hold a secret."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("the URL must look like http://host:port/path or https://host/path")


def suggest(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f"did you mean {quote(close[0])}?" if close else ""


def not_standard(name: str) -> str:
    """What `check` says of a name that only a feed could explain."""
    hint = suggest(name, list(QUANTITIES)) or "a feed must send exactly that name"
    return f"{name} is not a standard quantity: {hint}"
