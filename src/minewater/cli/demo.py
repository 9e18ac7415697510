import click


@click.command("demo")
@click.option("--port", type=click.IntRange(0, 65535), default=8750, show_default=True)
def command(port: int) -> None:
    """Run a simulated mine until it is stopped."""
    from minewater.demo.play import play

    play(port, lambda url: click.echo(f"A simulated mine is running at {url} (Ctrl-C stops it)"))
