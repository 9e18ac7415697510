from pathlib import Path

import click

from minewater.cli.common import FILE, FOLDER, site_argument
from minewater.cli.terminal import say
from minewater.core.errors import UserError


@click.command("backup")
@site_argument
@click.argument("archive", type=click.Path(path_type=Path))
def backup(site_path: Path, archive: Path) -> None:
    """Save a site's file, models and state, while it runs or not.

    ARCHIVE is a new zip file, or a folder in which to make one. Secrets' files stay out of it.
    """
    from minewater.daemon.store.backup import back_up

    archive, notes = back_up(site_path, archive)
    for note in notes:
        say(note, err=True)
    print(archive)


@click.command("restore")
@click.argument("archive", type=FILE)
@click.argument("folder", type=FOLDER)
@click.option(
    "--live", is_flag=True, help="It takes the place of the live site, which has stopped."
)
@click.option("--drill", is_flag=True, help="It is a copy, cut off from every feed and channel.")
def restore(archive: Path, folder: Path, live: bool, drill: bool) -> None:
    """Check a backup, and unpack it into a new or empty folder."""
    from minewater.daemon.store.backup import restore
    from minewater.site.file import load_site

    if live == drill:
        raise UserError(
            "give --live if this replaces the live site, or --drill if it is a copy to try out. "
            "A second live site would take the mine's readings, and call its staff"
        )
    manifest = restore(archive, folder, drill)
    for note in manifest.notes:
        say(note, err=True)
    print(f"Restored {manifest.site} as it was at {manifest.time} into {folder}.")
    if drill:
        listen = load_site(folder).http.listen
        print(f"It is a drill: it uses no feed or channel, and will serve at http://{listen}")


COMMANDS = backup, restore
