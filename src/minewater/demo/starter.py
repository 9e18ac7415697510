"""The starter site, which the demo runs and `init` hands out."""

import shutil
from pathlib import Path

from minewater.errors import UserError

_HERE = Path(__file__).parent


def write_starter(folder: Path) -> Path:
    path, models = folder / "site.toml", folder / "models" / "simulated"
    for existing in (path, models):
        if existing.exists():
            raise UserError(f"{existing} already exists: move it, or choose another folder")
    shutil.copytree(_HERE / "models", models, copy_function=shutil.copyfile)
    shutil.copyfile(_HERE / "site.toml", path)
    return path
