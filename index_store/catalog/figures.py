"""A model's figures as the catalog holds them: with label ids, so that they follow a label's renaming."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection

from index_store.catalog import lookups
from insignia.models import TrainResult

_LABELS = {"labels": ("label",), "confusions": ("label", "mistaken_for")}


def relabelled(figures: dict[str, Any], rename: Callable[[Any], Any]) -> dict[str, Any]:
    """Each label replaced by `rename` of it. Where that is None, its rows go."""
    tables = {}
    for table, columns in _LABELS.items():
        rows = (row | {column: rename(row[column]) for column in columns} for row in figures.get(table, []))
        tables[table] = [row for row in rows if all(row[column] is not None for column in columns)]
    return figures | tables


def shown(db: Connection, collection: int, figures: dict[str, Any]) -> TrainResult:
    """Under today's names. A model of format 0001 may still name a label that was gone by its migration."""
    labels = (
        row[column]
        for table, columns in _LABELS.items()
        for row in figures.get(table, [])
        for column in columns
    )
    names = lookups.label_names(db, collection, (label for label in labels if isinstance(label, int)))
    result = TrainResult.model_validate(
        relabelled(figures, lambda label: names.get(label) if isinstance(label, int) else label or None)
    )
    result.labels.sort(key=lambda row: row.label)
    return result
