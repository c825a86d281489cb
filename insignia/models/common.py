"""What the other models are built from: names, pages and errors."""

import re
import unicodedata
from typing import Annotated, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

MAX_LABEL_LENGTH = 200
DEFAULT_THRESHOLD = 0.5
Item = TypeVar("Item")

# Soft hyphens, spaces of no width and marks of direction. The joiners are not among them: they shape
# Persian, the scripts of India and emoji.
_INVISIBLE = re.compile("[\u00ad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_PLAIN = {0x2010: "-", 0x2011: "-"} | {
    ligature: unicodedata.normalize("NFKC", chr(ligature)) for ligature in range(0xFB00, 0xFB07)
}


def appearance(name: str) -> str:
    """Equal for names that look the same: those that differ in the kind or the number of their spaces, in
    the kind of their hyphens, in ligatures, or in characters that do not show."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", _INVISIBLE.sub("", name).translate(_PLAIN))
    return " ".join(name.split()) or name


def clean_label(text: str) -> str:
    """The label as it is stored: trimmed and NFC-normalised. Raises ValueError if it cannot be one."""
    return clean_name(text, "a label")


def clean_external_id(text: str) -> str:
    """Like a label, since it may serve as one."""
    return clean_name(text, "an external id")


def clean_name(text: str, what: str) -> str:
    name = unicodedata.normalize("NFC", text.strip())
    if not 1 <= len(name) <= MAX_LABEL_LENGTH:
        raise ValueError(f"{what} has 1 to {MAX_LABEL_LENGTH} characters, and this one has {len(name)}")
    if any(character == "\0" or unicodedata.category(character) == "Cs" for character in name):
        raise ValueError(f"{what} is Unicode text, without NUL characters or lone surrogates")
    return name


def absent(value: object) -> bool:
    """For optional fields of inputs, which are left out where unused: older programs refuse fields that
    they do not know, and the store finds a repeated annotation by its digest."""
    return value is None


LabelName = Annotated[str, AfterValidator(clean_label)]
ExternalId = Annotated[str, AfterValidator(clean_external_id)]


class Input(BaseModel):
    """Sent by a client: a misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(
        default=None, description="Pass as `cursor` for the next page; null on the last."
    )


class Problem(BaseModel):
    """An error, as RFC 9457 lays it out."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause and the remedy.")
    request_id: str | None = None


class Health(BaseModel):
    status: str
    version: str
