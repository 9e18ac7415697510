"""A typo must not leave a mine unwatched, so the state folder keeps the site file that last ran."""

import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from minewater.core.errors import UserError
from minewater.site.file import Site, site_file, site_from, site_text

Built = TypeVar("Built")

LAST_GOOD = "last-good-"
_STATE_DIR = re.compile(rb"""\bstate_dir\s*=\s*("[^"\n]*"|'[^'\n]*')""")
_COMMENT_LINE = re.compile(rb"(?m)^\s*#.*")


class SiteFile:
    def __init__(self, path: Path, adjust: Callable[[Site], Site] = lambda site: site) -> None:
        self._path = site_file(path)
        self._pointer = self._path.with_name(f".{self._path.name}.state")
        self._adjust = adjust
        self._text = ""

    def load(self) -> Site:
        return self._use(site_text(self._path))

    def peek(self) -> Site:
        """As `load`, but it is not about to run."""
        return site_from(site_text(self._path), self._path)

    def start(self, build: Callable[[Site], Built]) -> tuple[Built, str]:
        """Build from the file, or else from the last good one. The text says why, if so."""
        try:
            return build(self.load()), ""
        except (UserError, OSError) as error:
            with suppress(UserError, OSError):
                return build(self._use(site_text(self._copy_in(self._state_dir())))), str(error)
            raise

    def keep(self, site: Site) -> None:
        """The settings that were loaded last are running."""
        copy = self._copy_in(site.about.state_dir)
        draft = copy.with_suffix(".new")
        draft.write_bytes(self._text.encode())
        draft.replace(copy)
        if site.about.state_dir != self._path.parent / "state":
            self._pointer.write_text(str(site.about.state_dir.absolute()), "utf-8")
        else:
            self._pointer.unlink(missing_ok=True)

    def _use(self, text: str) -> Site:
        site = self._adjust(site_from(text, self._path))
        self._text = text
        return site

    def _copy_in(self, state_dir: Path) -> Path:
        return state_dir / (LAST_GOOD + self._path.name)

    def _state_dir(self) -> Path:
        """Where it last was. If that could not be noted, where the broken file seems to say."""
        with suppress(OSError, ValueError):
            return Path(self._pointer.read_text("utf-8"))
        with suppress(OSError, ValueError):
            if found := _STATE_DIR.search(_COMMENT_LINE.sub(b"", self._path.read_bytes())):
                return self._path.parent / str(tomllib.loads(found[0].decode())["state_dir"])
        return self._path.parent / "state"


def running_site(path: Path) -> Site:
    """The settings by which to reach a site's daemon or its journal, even if its file is broken."""
    return SiteFile(path).start(lambda site: site)[0]
