"""The `zoo` command. It parses arguments and prints; the work is in the Python API."""

import logging
import sys

from typer import Typer

from zoo.cli import sharing, training, using
from zoo.errors import ZooError
from zoo.progress import console

app = Typer(
    help="A multi-modal model zoo for isolated sign language recognition.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (training, using, sharing):
    app.add_typer(group.commands)


class _ToConsole(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        console.print(
            record.getMessage(), style="yellow" if record.levelno > logging.INFO else None
        )


def main() -> None:
    logger = logging.getLogger("zoo")
    logger.handlers, logger.propagate = [_ToConsole()], False
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="zoo")
    except (ZooError, OSError) as error:
        console.print(f"Error: {error}", style="red")
        sys.exit(1)
