from pathlib import Path

import click

from minewater.cli.common import FILE, FOLDER, site_argument
from minewater.cli.terminal import say


@click.command("backup")
@site_argument
@click.argument("archive", type=click.Path(path_type=Path))
def backup(site_path: Path, archive: Path) -> None:
    """Save a site's file, models and state, while it runs or not.

    ARCHIVE is a new zip file, or a folder in which to make one. Secrets' files stay out of it.
    """
    from minewater.daemon.backup import back_up

    archive, notes = back_up(site_path, archive)
    for note in notes:
        say(note, err=True)
    print(archive)


@click.command("restore")
@click.argument("archive", type=FILE)
@click.argument("folder", type=FOLDER)
def restore(archive: Path, folder: Path) -> None:
    """Check a backup, and unpack it into a new or empty folder."""
    from minewater.daemon.backup import restore

    manifest = restore(archive, folder)
    for note in manifest.notes:
        say(note, err=True)
    print(f"Restored {manifest.site} as it was at {manifest.time} into {folder}.")


COMMANDS = backup, restore
