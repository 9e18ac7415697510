"""A browser's proof that it once gave a token.

The token signs it and the daemon stores nothing, so a wall display stays signed in through a
restart, and changing a token signs out everyone who used it.
"""

import hmac
from collections.abc import Mapping

from minewater.core.times import DAY_S, HOUR_S

# For how long signing in with each token gives each role.
LASTS_S = {
    "view": {"view": 365 * DAY_S},
    "operate": {"view": 365 * DAY_S, "operate": 12 * HOUR_S},
}


def issue(role: str, token: str, now: float) -> str:
    claim = f"{role}.{int(now)}"
    return f"{claim}.{_signature(claim, token)}"


def roles_of(session: str, tokens: Mapping[str, str | None], now: float) -> set[str]:
    claim, _, signature = session.rpartition(".")
    role, _, issued = claim.partition(".")
    if role not in LASTS_S or not (token := tokens[role]) or not session.isascii():
        return set()
    if not hmac.compare_digest(signature, _signature(claim, token)):
        return set()
    return {given for given, lasts_s in LASTS_S[role].items() if now < int(issued) + lasts_s}


def _signature(claim: str, token: str) -> str:
    return hmac.new(token.encode(), f"minewater session {claim}".encode(), "sha256").hexdigest()
