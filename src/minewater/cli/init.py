from pathlib import Path

import click

from minewater.cli.common import FOLDER


@click.command("init")
@click.argument("folder", metavar="DIR", type=FOLDER)
def command(folder: Path) -> None:
    """Write a starter site file, with the simulated mine's models to try it on."""
    from minewater.demo.starter import write_starter

    path = write_starter(folder)
    print(f"Wrote {path}. Try it with: minewater run {path}")
    print("Its models know only simulated water. Train your own before you rely on it.")
