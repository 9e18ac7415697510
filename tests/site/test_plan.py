"""The [plan] table of a site file."""

import pytest

from minewater.core.errors import UserError
from minewater.site import plan
from minewater.site.file import site_from
from tests.support.daemon import cli

HEAD = """
[site]
name = "Mine"
[stations]
sump = {x_m = 100, y_m = 300}
shaft = {x_m = 900, y_m = 100}
portal = {x_m = 5000, y_m = 100}
face = {}
[plan]
image = "plan.img"
"""


def load(folder, keys=""):
    return site_from(HEAD + keys, folder / "site.toml")


def test_a_station_is_placed_by_its_coordinates_unless_the_plan_says(tmp_path):
    site = load(tmp_path, "extent_m = [0, 0, 1000, 400]\nstations.shaft = [1, 2]")
    assert site.plan.positions(site.stations) == {"sump": (10, 25), "shaft": (1, 2)}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("stations.sunp = [1, 2]", "did you mean 'sump'"),
        ("stations.sump = [640, 480]", "0 to 100 percent"),
        ("stations.sump = [nan, 4]", "0 to 100 percent"),
        ("extent_m = [0, 0, 0, 9]", "left, bottom, right, top"),
    ],
)
def test_a_mistake_is_named(tmp_path, keys, words):
    with pytest.raises(UserError, match=words):
        load(tmp_path, keys)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"\x89PNG\r\n\x1a\n....", "image/png"),
        (b"\xff\xd8\xff\xe0", "image/jpeg"),
        (b"RIFF\n\0\0\0WEBP", "image/webp"),
        (b'\xef\xbb\xbf<?xml version="1.0"?>\r\n<!-- CAD -->\r\n<svg\r\n/>', "image/svg+xml"),
    ],
)
def test_an_image_is_known_by_its_content(tmp_path, content, kind):
    (tmp_path / "plan.img").write_bytes(content)
    assert load(tmp_path).plan.read_image() == (content, kind)


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "no file"), (b"%PDF-1.7", "as PNG"), (b"<html><svg>", "as PNG"), (b"x" * 99, "over")],
)
def test_a_bad_image_fails_the_check_but_not_the_site(tmp_path, monkeypatch, content, words):
    monkeypatch.setattr(plan, "MOST_IMAGE_BYTES", 50)
    (tmp_path / "site.toml").write_text(HEAD)
    if content:
        (tmp_path / "plan.img").write_bytes(content)
    assert load(tmp_path).plan
    assert words in cli("check", tmp_path, ok=False).output
