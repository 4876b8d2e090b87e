"""The filters that a URL can hold, and the limits of a page."""

from dataclasses import fields
from datetime import date
from typing import Annotated, Any, Literal

from fastapi import Path
from pydantic import BaseModel, Field, StringConstraints, model_validator

from tieout.hub.queries import Selection

MAX_PAGE_SIZE, MAX_OFFSET = 500, 100_000
Number = Annotated[int, Field(ge=0, lt=2**63)]
InPath = Annotated[int, Path(ge=0, lt=2**63)]
Text = Annotated[str, StringConstraints(max_length=500, pattern=r"^[^\x00]*$")]


class Given(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _without_empty_fields(cls, given: Any) -> Any:
        """A form sends those too."""
        return (
            {name: value for name, value in given.items() if value != ""}
            if isinstance(given, dict)
            else given
        )


class Paging(Given):
    offset: int = Field(0, ge=0, le=MAX_OFFSET)
    limit: int = Field(50, ge=1, le=MAX_PAGE_SIZE)


class Filters(Given):
    """Whatever is given must hold. `(none)` stands for a value that is missing."""

    ids: list[Number] = Field([], max_length=MAX_PAGE_SIZE)
    after: Number | None = Field(None, description="Only higher ids, to go through a long list.")
    check: Text | None = None
    ticket: Number | None = None
    state: Literal["unresolved", "open", "accepted", "resolved", "all"] = "unresolved"
    type: Text | None = None
    assignee: Text | None = None
    root_cause: Text | None = None
    source_system: Text | None = None
    target_system: Text | None = None
    part: Text | None = Field(None, description="A metric or a rule.")
    currency: Text | None = None
    run: Number | None = Field(None, description="Of the same check and parameters as this run.")
    search: Text | None = None
    on: date | None = Field(None, description="As things stood at the end of that day.")
    changed_on: date | None = None
    opened_from: date | None = None
    opened_to: date | None = None
    dated_from: date | None = Field(None, description="By the date of the transaction.")
    dated_to: date | None = None
    undated: bool = False

    def selection(self) -> Selection:
        return Selection(**{each.name: getattr(self, each.name) for each in fields(Selection)})

    def stated(self) -> dict[str, Any]:
        return self.model_dump(include=set(Filters.model_fields), exclude_defaults=True)


class Listing(Filters, Paging):
    sort: Literal["id", "-id", "amount", "-amount", "opened", "-opened", "record", "-record"] = "id"


class Exploring(Filters):
    by: list[Text] = Field([], max_length=12)
    measure: list[Literal["count", "amount", "days"]] = []


class TicketListing(Paging):
    state: Literal["unresolved", "open", "in_progress", "closed", "all"] = "unresolved"
    check: Text | None = None
    assignee: Text | None = None


class RunListing(Paging):
    check: Text | None = None


class Groups(Paging):
    group: Annotated[str, StringConstraints(max_length=8000, pattern=r"^\{[^\x00]*\}$")] | None = (
        Field(None, description="The `group_values` of a row, for the keys that differ in it.")
    )
