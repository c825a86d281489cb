"""The options of a recognition, which `recognize`, `search` and `scan` share, and how an answer is shown."""

from collections.abc import Iterable
from typing import Annotated

import typer

from insignia import models
from insignia.models import Box, Segment, Truncation, clean_label
from service.cli import remote

_PLACES_SHOWN = 6
_LEFT_OUT: dict[Truncation, str] = {
    "labels": "there are more labels (raise --limit)",
    "references": "there are more references (raise --limit)",
    "places": "there may be more copies (narrow --region, or raise the service's --max-places)",
    "resolution": "it was searched at a reduced size (narrow --region, or use --detail fine)",
    "network": "the network did not see everything",
    "frames": "only its first frame was looked at (scan it as a video, or send the frames one by one)",
    "pages": "only its first page was looked at (send the pages one by one)",
}

Threshold = Annotated[
    float | None, typer.Option(help="The lowest score shown.", min=0, max=1, show_default="the collection's")
]
Label = Annotated[
    list[str] | None, typer.Option(help="Look only for this. Repeatable.", parser=clean_label, metavar="TEXT")
]
Detail = Annotated[
    models.Detail, typer.Option(help="fine searches at the photo's resolution; coarse is one quick pass.")
]
Region = Annotated[str | None, typer.Option(help="Search only here.", metavar="X,Y,WIDTH,HEIGHT")]
Filter = Annotated[
    list[str] | None,
    typer.Option(help="Only references with this metadata. Repeatable.", metavar="KEY:VALUE"),
]
Metadata = Annotated[bool, typer.Option("--metadata", help="Put the references' metadata in the JSON.")]


def places(boxes: list[Box], segments: list[Segment]) -> str:
    """The first few. The JSON and the CSV have them all."""
    shown = [
        f"{box.width:.0f}x{box.height:.0f} at {box.x:.0f},{box.y:.0f}{' mirrored' * box.mirrored}"
        for box in boxes
    ] + [f"{each.start:.1f} to {each.end:.1f} s" for each in segments]
    more = len(shown) - _PLACES_SHOWN
    return "; ".join(shown[:_PLACES_SHOWN]) + (f"; and {more} more" if more > 0 else "")


def note_truncation(path: str, truncated: Iterable[Truncation]) -> None:
    if causes := [_LEFT_OUT[each] for each in truncated]:
        remote.note(f"truncated {path}: {'; '.join(causes)}")
