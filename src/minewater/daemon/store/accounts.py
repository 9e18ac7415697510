"""Named accounts. `minewater user` writes their file, and the daemon only reads it."""

import base64
import hashlib
import hmac
import os
import secrets
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import msgspec
from filelock import FileLock
from msgspec import Meta, Struct

from minewater.core.errors import UserError
from minewater.core.names import folded
from minewater.core.words import say

ACCOUNTS = "accounts.json"
SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 256
# One of OWASP's settings for scrypt. It takes 16 MiB, which a small machine can spare.
COST = "ln=14,r=8,p=5"
_HASH = r"^(\$scrypt\$ln=1[0-7],r=[1-8],p=[1-9]\$[A-Za-z0-9+/]{22}\$[A-Za-z0-9+/]{43})?$"

Role: TypeAlias = Literal["viewer", "operator"]


class Account(Struct, frozen=True):
    name: str
    role: Role
    password_hash: Annotated[str, Meta(pattern=_HASH)] = ""  # empty if a proxy signs them on


def read_accounts(folder: Path) -> dict[str, Account]:
    """By folded name."""
    path = folder / ACCOUNTS
    try:
        listed = msgspec.json.decode(path.read_bytes(), type=list[Account])
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise UserError(say("accounts-unreadable", path=path, why=error.strerror)) from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise UserError(say("accounts-damaged", path=path)) from None
    return {folded(account.name): account for account in listed}


@contextmanager
def changing_accounts(folder: Path) -> Iterator[dict[str, Account]]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(lock := folder / "accounts.lock"):
        _give_to_owner(lock)
        yield (accounts := read_accounts(folder))
        listed = [accounts[name] for name in sorted(accounts)]
        write_private(folder / ACCOUNTS, msgspec.json.format(msgspec.json.encode(listed)))


def write_private(path: Path, content: bytes) -> None:
    """Whole or not at all, and for the folder's owner alone to read."""
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    _give_to_owner(draft)
    draft.replace(path)


def _give_to_owner(path: Path) -> None:
    """Or the daemon could not read what `sudo minewater user` had written."""
    if sys.platform != "win32" and os.geteuid() == 0:
        owner = path.parent.stat()
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def hash_password(password: str) -> str:
    """In the PHC string format, which names its own cost."""
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise UserError(f"a password needs {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters")
    return _hashed(password, COST, secrets.token_bytes(16))


def is_password(password: str, password_hash: str) -> bool:
    """With no hash it takes as long, so that the time does not show who has an account."""
    _, _, cost, salt, _ = (password_hash or f"$scrypt${COST}$$").split("$")
    return hmac.compare_digest(
        _hashed(password, cost, base64.b64decode(f"{salt}==")), password_hash
    )


def _hashed(password: str, cost: str, salt: bytes) -> str:
    log_n, r, p = (int(setting.partition("=")[2]) for setting in cost.split(","))
    typed = unicodedata.normalize("NFKC", password).encode(errors="replace")
    key = hashlib.scrypt(typed, salt=salt, n=2**log_n, r=r, p=p, maxmem=2**28, dklen=32)
    parts = (base64.b64encode(part).decode().rstrip("=") for part in (salt, key))
    return "$".join(["$scrypt", cost, *parts])
