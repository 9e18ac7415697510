"""A drill is a restored copy that must take nothing from the live mine, and tell it nothing."""

from pathlib import Path
from typing import Any

from minewater.core.errors import UserError

DRILL_FILE = "drill-port"  # beside the site file, so that no edit of that can end the drill
# Naming what stays keeps a kind of feed or channel that is added later out of a drill too.
_KEPT = ("site", "stations", "rules", "roles", "builtin", "http")


def cut_off(document: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The site file's tables, less all that reaches outside if the folder is a drill's."""
    if not (path := folder / DRILL_FILE).exists():
        return document
    if not (port := path.read_text("utf-8-sig").strip()).isdecimal():
        raise UserError(f"{path} must hold the number of a port")
    kept = {name: document[name] for name in _KEPT if name in document}
    about, http = kept.get("site"), kept.setdefault("http", {})
    if isinstance(about, dict) and isinstance(http, dict):
        about["name"] = f"{about.get('name', '')} (drill)"
        http["listen"] = f"127.0.0.1:{port}"
    return kept
