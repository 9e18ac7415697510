"""The one error that users see, and how text from outside is shown to them."""

import re

# Control characters but for tabs and line ends, and those that reverse the direction of text.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069](?<!\r(?=\n))")


class UserError(Exception):
    """A mistake that the user can fix. Its message names the place and the fix."""


class Damaged(UserError):
    """The state folder's database cannot be read as it is."""


class LeftOut(UserWarning):
    """Part of the input was rejected, left out or doubted."""


def quote(value: object, limit: int = 60) -> str:
    """Show untrusted input in a message: on one line, and short."""
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def printable(text: str) -> str:
    """Spell out what a terminal would obey. An escape code could wipe an alarm off the screen."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def inert(text: str) -> str:
    """A spreadsheet would run text that starts like a formula, and a terminal its escape codes."""
    return printable(f"'{text}" if text.lstrip()[:1] in tuple("=+-@") else text)
