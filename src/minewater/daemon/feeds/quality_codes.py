"""The quality code that a sensor sends with its value: which keys hold one, and which are good."""

import re

from minewater.core.errors import quote
from minewater.site.feeds import Telemetry

_KEYS = ("quality", "qualitycode", "qualityflag", "dataquality", "opcquality", "qual", "qc")
# OPC DA's good is 192 to 219. A bare 0 is bad there and good in OPC UA, so the site must say.
_GOOD = re.compile(r"(?:status)?good|ok\b|pass|true$|19[2-9]$|2[01]\d$|.*\(0x0+\)$")
# An inrush past a sensor's range is "uncertain", and must be heard. A held value must not.
_DOUBTFUL = re.compile(r"(?:status)?uncertain|suspect|.*\(0x4[0-9a-f]{7}\)$")
_NOT_MEASURED = re.compile(r"last|substitute|initial")
_BAD = re.compile(r"(?:status)?bad|invalid")


class QualityCodes:
    def __init__(self, settings: Telemetry) -> None:
        self._good = {code.casefold() for code in settings.good_quality}
        self._bad = {code.casefold() for code in settings.bad_flags}

    def is_code(self, word: str, value: object) -> bool:
        """`word` is a key with no capitals or punctuation."""
        if word in ("status", "statuscode"):  # "fault" may be the pump's, and its level matters
            return isinstance(value, str) and bool(
                _BAD.match(_words(value)) or _words(value) in self._bad
            )
        if word == "q":  # a number there may be a flow
            return isinstance(value, bool) or (isinstance(value, str) and value[:1].isalpha())
        return word in _KEYS or (word in ("valid", "isvalid") and isinstance(value, bool))

    def bad(self, code: object) -> str:
        """The code, quoted for a message, if it is bad. Otherwise nothing."""
        return "" if code is None or self._is_good(code) else quote(code)

    def _is_good(self, code: object) -> bool:
        words = _words(code)
        if words in self._bad:
            return False
        if words in self._good or _GOOD.match(words):
            return True
        return bool(_DOUBTFUL.match(words)) and not _NOT_MEASURED.search(words)


def _words(code: object) -> str:
    return str(code).casefold().strip().removesuffix(".0")
