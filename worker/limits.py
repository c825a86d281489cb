"""The limits on a reference, the same whether it is taught alone or imported. Light to import."""

import json
from typing import Any

from insignia.errors import Invalid, TooLarge
from worker.options import Options

MAX_METADATA_DEPTH = 32


def too_large(what: str, limit: int, flag: str) -> TooLarge:
    size = f"{limit / 2**20:g} MiB" if limit >= 2**20 else f"{limit} bytes"
    return TooLarge(f"The {what} is larger than the limit of {size}. Send a smaller one, or raise {flag}.")


def check_annotation(options: Options, labels: int, boxes: int, metadata: dict[str, Any]) -> None:
    for what, count in (("boxes", boxes), ("labels", labels)):
        if count > options.max_boxes:
            raise TooLarge(
                f"{count} {what} are more than the limit of {options.max_boxes}. "
                "Send fewer, or raise --max-boxes."
            )
    check_metadata(options, metadata)


def check_metadata(options: Options, metadata: dict[str, Any]) -> None:
    level: list[Any] = [metadata]
    for _ in range(MAX_METADATA_DEPTH + 1):
        level = [
            inner
            for outer in level
            if isinstance(outer, dict | list)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
        ]
    if level:
        raise Invalid(f"metadata: it is nested more than {MAX_METADATA_DEPTH} deep. Flatten it.")
    try:
        size = len(json.dumps(metadata, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode())
    except ValueError:
        raise Invalid("metadata: JSON cannot hold NaN, infinity or lone surrogates. Remove them.") from None
    if size > options.max_metadata_bytes:
        raise too_large("metadata", options.max_metadata_bytes, "--max-metadata-bytes")
