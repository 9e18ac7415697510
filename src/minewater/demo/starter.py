"""The starter site, which `init` hands out and the demo builds on."""

import shutil
from pathlib import Path

from minewater.core.errors import UserError

_HERE = Path(__file__).parent


def write_starter(folder: Path) -> Path:
    path, models = folder / "site.toml", folder / "models" / "simulated"
    for existing in (path, models):
        if existing.exists():
            raise UserError(f"{existing} already exists: move it, or choose another folder")
    shutil.copytree(_HERE / "models", models, copy_function=shutil.copyfile)
    shutil.copyfile(_HERE / "site.toml", path)
    return path


def write_demo(folder: Path) -> Path:
    """The starter site, with every station of `story.script`."""
    path = write_starter(folder)
    text = path.read_text("utf-8")
    path.write_text(text + (_HERE / "more-stations.toml").read_text("utf-8"), "utf-8")
    return path
