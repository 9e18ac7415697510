import logging

import click

from minewater.cli.terminal import say


@click.command("demo")
@click.option("--port", type=click.IntRange(0, 65535), default=8750, show_default=True)
@click.option(
    "--speed", type=click.FloatRange(0.01, 100), default=1, help="Play this many times as fast."
)
def command(port: int, speed: float) -> None:
    """Run a simulated mine until it is stopped. Its story takes three minutes."""
    from minewater.demo.play import play

    logging.getLogger("minewater").setLevel(logging.ERROR)  # the story tells of the alarms
    say("Loading a year of simulated history…", err=True)
    play(port, speed, say)
