"""A plan of the mine: an image, and where the stations stand on it."""

import re
from collections.abc import Mapping
from pathlib import Path

from minewater.core.errors import UserError, quote
from minewater.site.settings import Table, suggest
from minewater.site.stations import Station

MOST_IMAGE_BYTES = 20 * 2**20
# A file is known by how it begins, so that nothing but an image is ever served.
_IMAGE_TYPES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF.{4}WEBP",
    "image/svg+xml": rb"(\xef\xbb\xbf)?\s*(<[?!].*)?<svg[\s>]",
}
_HEAD_BYTES = 2**14

Position = tuple[float, float]  # in percent of the image: from its left, and from its top


class Plan(Table):
    image: Path
    stations: dict[str, Position] = {}
    extent_m: tuple[float, float, float, float] | None = None  # its left, bottom, right and top

    def __post_init__(self) -> None:
        for name, position in self.stations.items():
            if not _is_on_image(position):
                raise ValueError(
                    f"write the place of {quote(name)} as [from the left, from the top], "
                    "each from 0 to 100 percent of the image"
                )
        if self.extent_m:
            left, bottom, right, top = self.extent_m
            if not (0 < abs(right - left) < 1e9 and 0 < abs(top - bottom) < 1e9):
                raise ValueError(
                    "write `extent_m` as the x_m and y_m of the image's edges: "
                    "[left, bottom, right, top]"
                )

    def check(self, stations: Mapping[str, Station]) -> None:
        for name in (name for name in self.stations if name not in stations):
            fix = suggest(name, list(stations)) or f"add [stations.{name}]"
            raise ValueError(f"plan.stations names the unknown station {quote(name)}: {fix}")

    def positions(self, stations: Mapping[str, Station]) -> dict[str, Position]:
        """Of those that are on the image. A stated one comes before x_m and y_m."""
        found = {}
        for name, own in stations.items():
            if self.extent_m and own.x_m is not None and own.y_m is not None:
                left, bottom, right, top = self.extent_m
                across, down = (own.x_m - left) / (right - left), (top - own.y_m) / (top - bottom)
                found[name] = 100 * across, 100 * down
        return {name: at for name, at in (found | self.stations).items() if _is_on_image(at)}

    def read_image(self) -> tuple[bytes, str]:
        """With its media type. It is read only to be shown: a lost image stops no watching."""
        try:
            if not self.image.is_file():
                raise UserError(f"plan.image: there is no file {self.image}")
            with self.image.open("rb") as file:
                content = file.read(MOST_IMAGE_BYTES + 1)
        except OSError as error:
            raise UserError(f"plan.image: cannot read {self.image}: {error.strerror}") from None
        if len(content) > MOST_IMAGE_BYTES:
            most = f"{MOST_IMAGE_BYTES // 2**20} MiB"
            raise UserError(f"plan.image: {self.image} is over {most}: save it smaller")
        for kind, start in _IMAGE_TYPES.items():
            if re.match(start, content[:_HEAD_BYTES], re.DOTALL):
                return content, kind
        raise UserError(f"plan.image: save {self.image} as PNG, JPEG, WebP, GIF or SVG")


def _is_on_image(position: Position) -> bool:
    return all(0 <= percent <= 100 for percent in position)
