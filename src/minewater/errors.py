"""The one error that users see."""


class UserError(Exception):
    """A mistake that the user can fix. Its message names the place and the fix."""


class Damaged(UserError):
    """The state folder's database cannot be read as it is."""


def quote(value: object, limit: int = 60) -> str:
    """Show untrusted input in a message: on one line, and short."""
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"
