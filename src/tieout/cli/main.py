"""The `tieout` command."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence

from tieout.cli.app import parser

INTERRUPTED = 130


def main() -> None:
    # Loading creates many objects and no garbage. Collecting then would cost a tenth of a small
    # run.
    gc.set_threshold(2_000_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    # All is written and cleaned up. Taking the interpreter apart would only make the user wait.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def run(arguments: Sequence[str]) -> int:
    top = parser()
    given = top.parse_args(arguments)
    if "command" not in given:
        top.print_help(sys.stderr)
        return 2
    try:
        status: int = given.command(given)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    return status
