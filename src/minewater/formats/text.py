"""A file's text, in blocks of whole lines, from any place where an earlier reading stopped."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

import chardet

from minewater.core.errors import UserError
from minewater.site.hints import setting

MAX_FILE_BYTES = 2**30
MAX_WHOLE_BYTES = 256 * 2**20  # for what cannot be read in parts
MAX_LINE_CHARS = 16 * 2**20
BLOCK_CHARS = 2**20
HEAD_CHARS = 2**17
SAMPLE_BYTES = 2**20
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252"]
_PLAIN_ASCII = bytes([*b"\t\r\n", *range(32, 127)])


class Place(NamedTuple):
    position: int = 0  # as `tell` gives it
    line: int = 1


class Block(NamedTuple):
    text: str
    first_line: int
    end: Place
    position: int = 0  # of its start


class Text(NamedTuple):
    """A file, or a sheet of a workbook. `name` is what messages call it."""

    name: str
    content: Path | bytes
    encoding: str = "utf-8"
    growing: bool = False  # a last line with no end is then left for next time
    start: Place = Place()  # of a table that is not the file's first

    def open(self) -> TextIO:
        raw = (
            self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content)
        )
        return io.TextIOWrapper(raw, self.encoding, errors="replace")

    def head(self) -> str:
        """The first lines."""
        with self.open() as file:
            file.seek(self.start.position)
            text = file.read(HEAD_CHARS)
        whole = len(text) < HEAD_CHARS and not self.growing
        return text if whole else text[: text.rfind("\n") + 1]

    def blocks(self, place: Place) -> Iterator[Block]:
        with self.open() as file:
            if place.position:
                file.seek(place.position)
            while text := self._lines(file):
                if self.growing and not text.endswith("\n"):
                    if not (whole := text.rfind("\n") + 1):
                        return
                    file.seek(place.position)
                    text = file.read(whole)
                start, place = place, Place(file.tell(), place.line + text.count("\n"))
                yield Block(text, start.line, place, start.position)

    def place_of(self, block: Block, line: int) -> Place:
        """Where one of a block's lines begins."""
        rest = block.text.split("\n", line - block.first_line)[-1]
        with self.open() as file:
            file.seek(block.position)
            file.read(len(block.text) - len(rest))
            return Place(file.tell(), line)

    def _lines(self, file: TextIO) -> str:
        text = file.read(BLOCK_CHARS)
        text += (rest := file.readline(MAX_LINE_CHARS))
        if len(rest) == MAX_LINE_CHARS:
            raise UserError(f"{self.name} has a line of over {MAX_LINE_CHARS >> 20} MiB")
        # A quoted cell may hold line breaks.
        if '"' in text and text.count('"') % 2:
            for _ in range(100):
                text += (rest := file.readline(MAX_LINE_CHARS))
                if not rest or rest.count('"') % 2:
                    break
        return text


def open_text(path: Path, stated_encoding: str | None, growing: bool = False) -> Text:
    with path.open("rb") as file:
        sample = file.read(SAMPLE_BYTES)
    encoding = (
        stated_encoding
        or (None if sample.translate(None, _PLAIN_ASCII) else "utf-8")
        or chardet.detect(sample, include_encodings=ENCODINGS, max_bytes=SAMPLE_BYTES)["encoding"]
    )
    if encoding is None:
        raise UserError(
            f"{path} is not a text file or a workbook: save it as CSV, "
            f"or name its encoding with {setting('encoding')}"
        )
    return Text(str(path), path, encoding, growing)


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() == ".parquet" or file.read(5) == b"PAR1\x15"


def check_size(path: Path, most_bytes: int) -> None:
    if path.stat().st_size > most_bytes:
        raise UserError(f"{path} is over {most_bytes >> 20} MiB: split it")
