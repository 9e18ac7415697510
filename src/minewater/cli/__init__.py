"""The command line. Each command imports what it needs when it runs, so that --help is quick."""

import gc
from typing import Any

import click

from minewater.cli import (
    backup,
    check,
    demo,
    export,
    flow,
    init,
    journal,
    operate,
    read,
    replay,
    report,
    run,
    send,
    source,
    test_alarm,
    user,
    worker,
)
from minewater.cli.terminal import prepare_output, start_log
from minewater.core.errors import UserError, printable


class Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        prepare_output()
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        """A user's mistake is one message and no traceback."""
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(printable(str(error))) from None
        except RuntimeError as error:
            if "no locator available" not in str(error):
                raise
            fix = "set NUMBA_CACHE_DIR to a folder that this user can write"
            raise click.ClickException(f"there is nowhere to keep compiled code: {fix}") from None
        except OSError as error:
            if error.filename is None:
                raise
            raise click.ClickException(printable(f"{error.filename}: {error.strerror}")) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="minewater")
def main() -> None:
    """Water source, drainage flow and alarms for mine control rooms."""
    gc.set_threshold(100_000)  # readings make many objects and no cycles; the default halves speed
    start_log()


MODULES = check, demo, flow, init, journal, read, replay, run, send, source, test_alarm, worker
for module in MODULES:
    main.add_command(module.command)
for operation in (
    export.command,
    report.command,
    user.command,
    *operate.COMMANDS,
    *backup.COMMANDS,
):
    main.add_command(operation)
