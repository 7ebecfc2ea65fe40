"""The `zoo` command. It parses arguments and prints; the work is in the Python API."""

import logging
import sys

from zoo.cli.commands import app
from zoo.errors import ZooError
from zoo.progress import console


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
