"""Keys, each with a role and a set of collections."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from insignia.models.common import Input, clean_name

Role = Literal["recognize", "read", "write"]


def _pattern(text: str) -> str:
    """Few stars, since the time to match grows with the power of their number."""
    if not re.fullmatch(r"[\w.*-]{1,64}", text := text.strip()) or text.count("*") > 2:
        raise ValueError(
            f"{text[:80]!r} names no collections: use 1 to 64 letters, digits, '_', '-' or '.', "
            "and up to two '*' for any text"
        )
    return text


def _future(time: datetime) -> datetime:
    time = time if time.tzinfo else time.replace(tzinfo=UTC)
    if not datetime.now(UTC) < time < datetime(9999, 1, 1, tzinfo=UTC):
        raise ValueError("give a date that is still to come, as year-month-day")
    return time


class KeySettings(Input):
    name: Annotated[str, AfterValidator(lambda text: clean_name(text, "a name"))]
    role: Role
    collections: list[Annotated[str, AfterValidator(_pattern)]] = Field(
        min_length=1, max_length=100, description="Names, or patterns in which `*` stands for any text."
    )
    expires: Annotated[datetime, AfterValidator(_future)] | None = Field(
        default=None, description="When it ends. A date means that day's start, and no time zone means UTC."
    )
    per_minute: int | None = Field(default=None, ge=1, le=10**9, description="Its most requests a minute.")


class Key(BaseModel):
    id: str
    name: str
    role: Role
    collections: list[str]
    created_at: datetime
    expires: datetime | None = None
    per_minute: int | None = None
    last_used: datetime | None = None


class NewKey(Key):
    key: str = Field(description="The secret. It is never shown again.")


class Access(BaseModel):
    """What the caller may do."""

    role: Role | Literal["admin"]
    keyed: bool = Field(description="Whether the service asks for keys at all.")
    collections: list[str] = Field(default=["*"], description="Names and patterns.")
    name: str | None = Field(default=None, description="Of the key, if it was made with `POST /v1/keys`.")
