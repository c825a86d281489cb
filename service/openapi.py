"""The parts of the OpenAPI document that FastAPI cannot see: problems, keys and examples."""

from functools import cache
from typing import Any

from fastapi import FastAPI

from insignia.models import Problem
from service import problems
from service.middleware.guard import needs_key
from service.settings import ServeSettings

DESCRIPTION = """\
Teach it one image, and it finds the thing in any photo.

A **collection** is an independent index. A **reference** is an image or a sound taught to it, under
one or more **labels**. Coordinates are pixels of the image as a viewer shows it, from its top left.
Errors are RFC 9457 problem documents, whose `detail` names the cause and the remedy.
"""

_WHEN = "2026-01-15T09:30:00Z"
_REFERENCE = "6f1c2a9be0d34c57"
_BOX = {"x": 210, "y": 96, "width": 180, "height": 75}
_OUTLINE = [[210, 110], [385, 96], [390, 158], [214, 171]]
EXAMPLES: dict[str, dict[str, Any]] = {
    "Recognition": {
        "width": 1024,
        "height": 768,
        "method": "vote",
        "labels": [
            {
                "label": "Acme",
                "score": 0.98,
                "boxes": [{**_BOX, "score": 0.98, "polygon": _OUTLINE}],
                "saliency": "data:image/png;base64,...",
                "matches": [{"reference": _REFERENCE, "inliers": 41}],
            }
        ],
        "timings_ms": {"decode": 5, "features": 80, "search": 20, "geometry": 6, "classify": 0},
    },
    "Taught": {
        "id": _REFERENCE,
        "external_id": "A-113",
        "labels": ["Acme"],
        "descriptors": 812,
        "warnings": [],
    },
    "Reference": {
        "id": _REFERENCE,
        "labels": ["Acme"],
        "boxes": [{"label": "Acme", **_BOX}],
        "metadata": {"sku": "A-113"},
        "filename": "shopfront.jpg",
        "media_type": "image/jpeg",
        "width": 1024,
        "height": 768,
        "descriptors": 812,
        "created_at": _WHEN,
    },
    "ReferenceEdit": {"labels": ["Acme"], "metadata": {"sku": "A-113"}},
    "Label": {"id": "7", "name": "Acme", "references": 3, "sample": _REFERENCE},
    "LabelEdit": {"name": "Acme Ltd"},
    "CollectionSettings": {"features": "sift", "encoding": "snn"},
    "Collection": {
        "name": "logos",
        "features": "sift",
        "encoding": "snn",
        "references": 3,
        "labels": 1,
        "descriptors": 2436,
        "index_bytes": 73080,
        "created_at": _WHEN,
    },
    "CollectionEdit": {"threshold": 0.7},
    "KeySettings": {"name": "Acme's app", "role": "recognize", "collections": ["acme-*"]},
    "SearchResult": {
        "width": 1024,
        "height": 768,
        "references": [
            {"id": _REFERENCE, "external_id": "A-113", "score": 0.99, "boxes": [{**_BOX, "score": 0.99}]}
        ],
    },
    "TrainOptions": {"mirror": False},
    "PruneOptions": {"atoms": 2000},
    "Job": {
        "id": "c41d7e0a52b84f19",
        "kind": "train",
        "collection": "logos",
        "status": "running",
        "progress": 0.4,
        "created_at": _WHEN,
    },
    "Problem": {"title": "Not Found", "status": 404, "detail": "There is no collection named 'logos'."},
}


def binary(*media_types: str) -> dict[str, Any]:
    return {name: {"schema": {"type": "string", "format": "binary"}} for name in media_types}


def complete(app: FastAPI, settings: ServeSettings) -> None:
    generate = app.openapi

    @cache
    def document() -> dict[str, Any]:
        schema = generate()
        models = schema["components"]["schemas"]
        del models["HTTPValidationError"], models["ValidationError"]
        models["Problem"] = Problem.model_json_schema()
        for name, example in EXAMPLES.items():
            models[name]["examples"] = [example]
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
        for path, operations in schema["paths"].items():
            for operation in operations.values():
                operation["responses"].pop("422", None)
                operation["responses"] |= {
                    "4XX": {"description": "The request is at fault.", "content": content},
                    "503": {"description": "Busy or not ready: see Retry-After.", "content": content},
                    "507": {"description": "The disk is full.", "content": content},
                }
                if settings.api_key and needs_key(path):
                    operation["security"] = [{"key": []}]
        return schema

    app.openapi = document  # type: ignore[method-assign]
