"""The samples that people have entered by hand, each with the answer that it was given."""

from pathlib import Path
from typing import Any

import msgspec

from minewater.daemon.store.schema import opened


def read_seeps(folder: Path, before: int, most: int) -> list[dict[str, Any]]:
    """Newest first."""
    query = "SELECT seq, seep FROM seeps WHERE seq < ? ORDER BY seq DESC LIMIT ?"
    with opened(folder) as db:
        rows = db.execute(query, (before, most)).fetchall()
        return [{"seq": seq} | msgspec.json.decode(text) for seq, text in rows]
