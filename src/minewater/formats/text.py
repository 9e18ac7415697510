"""A file's text."""

from pathlib import Path

from charset_normalizer import from_bytes

from minewater.errors import UserError

MAX_FILE_BYTES = 256 * 2**20
ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB: split it")
    match = from_bytes(content, cp_isolation=ENCODINGS, threshold=1.0).best()
    if match is None or "\0" in str(match):
        raise UserError(f"{path} is not a text file: save it as CSV in UTF-8")
    return str(match)
