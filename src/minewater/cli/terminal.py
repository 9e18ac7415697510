"""Standard output, standard error and the log. Any text may be written to them."""

import io
import logging
import re
import sys
from typing import Any, TextIO

from minewater.core.errors import printable

_C1_CONTROL = re.compile(rb"\xc2([\x80-\x9f])")  # in UTF-8


class _PrintableStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        redraw = "\r" if text.startswith("\r") else ""  # as a progress bar does
        return self._stream.write(redraw + printable(text.removeprefix(redraw)))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _LogFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """Indent further lines, so that none can pass for an entry of its own."""
        return super().format(record).replace("\n", "\n    ")


def prepare_output() -> None:
    """Pipes and files get UTF-8. Windows would give them a code page that may lack Chinese."""
    for name in ("stdout", "stderr"):
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
            setattr(sys, name, _PrintableStream(stream))


def start_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_LogFormat("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("minewater").setLevel(logging.INFO)


def say(message: str, err: bool = False) -> None:
    """Use this in place of `click.echo`, which writes straight to a Windows console."""
    print(message, file=sys.stderr if err else sys.stdout, flush=True)


def write_json(lines: bytes) -> None:
    """JSON's encoder escapes the first block of control characters, and leaves the second."""
    sys.stdout.buffer.write(_C1_CONTROL.sub(lambda found: b"\\u%04x" % ord(found[1]), lines))
