"""Where a project keeps its history, and whom it tells."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated

from tieout.spec.connections import SECRET
from tieout.spec.fields import Model

FOLDER = ".tieout"


@dataclass(frozen=True, kw_only=True)
class HubSpec(Model):
    url: Annotated[str, SECRET] = field(default=f"{FOLDER}/hub.sqlite", repr=False)
    """The path of a SQLite file, or the URL of a PostgreSQL database."""
    webhook: Annotated[str | None, SECRET] = field(default=None, repr=False)
    """A URL that hears of new discrepancies."""
    webhook_secret: Annotated[str | None, SECRET] = field(default=None, repr=False)
    """Signs each message."""
    mask_key: Annotated[str | None, SECRET] = field(default=None, repr=False)
    """For the digests of masked values. By default one is made, and kept beside the project."""

    def mistakes(self) -> Iterator[tuple[str, str]]:
        if self.webhook and not self.webhook.startswith(("https://", "http://")):
            yield "webhook", "this must begin with https:// or http://"
        if self.mask_key is not None and len(self.mask_key) < 16:
            yield "mask_key", "this must have at least 16 characters"
