"""Says on standard error what a long run is doing. A short run says nothing."""

import sys
import threading
import time
from typing import Self

QUIET_SECONDS = 1.5


class Progress:
    def __init__(self) -> None:
        self._step = ""
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __call__(self, step: str) -> None:
        self._step = step

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _watch(self) -> None:
        start = time.monotonic()
        if self._done.wait(QUIET_SECONDS):
            return
        if not sys.stderr.isatty():
            shown = ""
            while not self._done.wait(0.2):
                if self._step != shown:
                    shown = self._step
                    print(
                        f"{shown} ({time.monotonic() - start:.0f} s)", file=sys.stderr, flush=True
                    )
            return
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as status:
            while not self._done.wait(0.1):
                status.update(Text(f"{self._step} ({time.monotonic() - start:.0f} s)"))
