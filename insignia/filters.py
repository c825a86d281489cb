"""Filters on references' metadata, and patterns of collections' names."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from insignia.errors import Invalid
from insignia.models import Filter

MAX_TERMS = 500
_LONGEST = 128  # characters; a database's index takes only short texts


def parse(terms: Iterable[str]) -> Filter:
    """Terms such as `shop:north`. The first colon ends the key, so a value may hold more."""
    found: Filter = {}
    for count, term in enumerate(terms, 1):
        key, colon, value = term.partition(":")
        if not (key and colon):
            raise Invalid(f"filter: {term[:80]!r} is not key:value. Give one such as shop:north.")
        if count > MAX_TERMS:
            raise Invalid(
                f"filter: it has more than {MAX_TERMS} terms. Give those references a common value."
            )
        found.setdefault(key, []).append(value)
    return found


def text(value: Any) -> str:
    """A value as a filter spells it: a text as it is, anything else as in JSON, and 3.0 as 3."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value)


def indexed(word: str) -> str:
    """A key or a value in the form in which it is stored and looked up: short, and printable."""
    word = unicodedata.normalize("NFC", word)
    if len(word) <= _LONGEST and word.isprintable():
        return word
    return "\t" + hashlib.sha256(word.encode(errors="surrogatepass")).hexdigest()


def indexed_key(key: str) -> str:
    """Keys match in any letter case, as the columns of a list do."""
    return indexed(key.casefold())


def pairs(metadata: Mapping[str, Any]) -> set[tuple[str, str]]:
    """The keys and values by which a filter finds this metadata. A list has each of its items."""
    return {
        (indexed_key(key), indexed(text(value)))
        for key, held in metadata.items()
        for value in (held if isinstance(held, list) else [held])
        if not isinstance(value, dict | list)
    }


def name_regex(patterns: Iterable[str]) -> str:
    """Matches the names that any of these patterns does, in Python and in PostgreSQL. `*` is any text."""
    return "^(" + "|".join(".*".join(map(re.escape, re.split(r"\*+", each))) for each in patterns) + ")$"
