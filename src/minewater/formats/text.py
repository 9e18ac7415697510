"""A file's text."""

from pathlib import Path

import chardet

from minewater.errors import UserError

MAX_FILE_BYTES = 256 * 2**20
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252"]


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB: split it")
    found = chardet.detect(content, include_encodings=ENCODINGS, max_bytes=MAX_FILE_BYTES)
    if found["encoding"] is None:
        raise UserError(f"{path} is not a text file: save it as CSV in UTF-8")
    return content.decode(found["encoding"], errors="replace")
