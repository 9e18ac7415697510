"""Who is signed in. A cookie holds only a random key, so a session ends when the daemon says.

Sessions are kept in the state folder, so that a wall display stays signed in through a restart.
"""

import hashlib
import logging
import secrets
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from minewater.core.times import DAY_S, HOUR_S
from minewater.daemon.store.accounts import write_private

log = logging.getLogger(__name__)

SESSIONS = "sessions.json"
VIEWS_FOR_S, OPERATES_FOR_S = 365 * DAY_S, 12 * HOUR_S
MOST_EACH = 200  # for one account or token. Its oldest then ends


class Session(Struct, frozen=True):
    holder: str  # an account's folded name, or `:view` or `:operate` for a token
    seal: str  # of the token or the password's hash, so that changing either ends the session
    since: float


def seal(key: str, credential: str) -> str:
    """It includes the key, which is not stored, so the file is no help in guessing a token."""
    return _digest(f"{key} {credential}")


class Sessions:
    def __init__(self, folder: Path) -> None:
        self._path = folder / SESSIONS

    @cached_property
    def _open(self) -> dict[str, Session]:
        """By the digest of their keys, oldest first."""
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=dict[str, Session])
        except (OSError, ValueError, msgspec.DecodeError):
            return {}

    def find(self, key: str, now: float) -> Session | None:
        session = self._open.get(_digest(key))
        return session if session and now < session.since + VIEWS_FOR_S else None

    def begin(self, holder: str, credential: str, now: float) -> str:
        """Return the key for the cookie."""
        key = secrets.token_urlsafe(32)
        self._open[_digest(key)] = Session(holder, seal(key, credential), now)
        held = [digest for digest, session in self._open.items() if session.holder == holder]
        for oldest in held[:-MOST_EACH]:
            del self._open[oldest]
        self._save()
        return key

    def end(self, key: str) -> None:
        if self._open.pop(_digest(key), None) and not self._save():
            with suppress(OSError):  # better that a restart ends all than that it revives this one
                self._path.unlink()

    def _save(self) -> bool:
        """On a full disk, people must still be able to sign in and see that it is full."""
        try:
            write_private(self._path, msgspec.json.encode(self._open))
        except OSError as error:
            log.error("a restart may sign people out: cannot write %s: %s", self._path, error)
            return False
        return True


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
