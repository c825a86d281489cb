"""What every reader gives: files with their annotations, and what it had to skip."""

from dataclasses import dataclass, field

from pydantic import ValidationError

from insignia.errors import Invalid
from insignia.models import Annotation, CollectionSettings, LabelledBox, Skipped, clean_label

Rectangle = tuple[float, float, float, float]  # x, y, width, height


@dataclass(frozen=True, slots=True)
class Sample:
    """A file and what it shows. `line` is its first row in a CSV; `filename` its name, if not the path's."""

    path: str
    annotation: Annotation
    line: int | None = None
    filename: str | None = None

    @property
    def name(self) -> str:
        return "".join(filter(str.isprintable, self.filename or self.path.rpartition("/")[2]))[-255:]

    def skip(self, cause: str) -> Skipped:
        return skip(self.path, cause, self.line)


@dataclass
class Listing:
    """`settings` are those of the collection that it was exported from. `ids` are a COCO file's own."""

    samples: list[Sample] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    settings: CollectionSettings | None = None
    image_ids: dict[str, int | str] = field(default_factory=dict)
    category_ids: dict[str, int | str] = field(default_factory=dict)


class Gatherer:
    """Gathers rows, one for each box or label, into one sample for each file."""

    def __init__(self) -> None:
        self._rows: dict[str, list[tuple[str | None, LabelledBox | None, int | None]]] = {}
        self.skipped: list[Skipped] = []

    def add(self, path: str, label: str, box: Rectangle | None = None, line: int | None = None) -> None:
        """An empty label marks a counter-example. Raises ValueError for a bad label or box."""
        name = clean_label(label) if label.strip() else None
        region = box and LabelledBox(label=name, x=box[0], y=box[1], width=box[2], height=box[3])
        self._rows.setdefault(path, []).append((name, region, line))

    def listing(self) -> Listing:
        samples = []
        for path, rows in self._rows.items():
            labelled = [row for row in rows if row[0]]
            if labelled:
                cause = "This row has no label, but other rows give the file one. Fill it in, or remove it."
                self.skipped += [skip(path, cause, line) for label, _, line in rows if not label]
            kept = labelled or rows
            annotation = Annotation(
                labels=[label for label, box, _ in kept if label and not box],
                boxes=list({tuple(box): box for _, box, _ in kept if box}.values()),
                background=not labelled,
            )
            samples.append(Sample(path, annotation, kept[0][2]))
        return Listing(samples, sorted(self.skipped, key=lambda each: each.line or 0))


def skip(path: str, cause: str | ValueError, line: int | None = None) -> Skipped:
    text = cause if isinstance(cause, str) else explain(cause)
    return Skipped(path=printable(path[:500]), line=line, cause=printable(text))


def explain(error: ValueError) -> str:
    """A bad value as one sentence."""
    if not isinstance(error, ValidationError):
        return f"{str(error)[0].upper()}{str(error)[1:]}."
    first = error.errors()[0]
    place = ".".join(str(part)[:60] for part in first["loc"])
    return f"{place}: {first['msg'].removeprefix('Value error, ')}.".removeprefix(": ")


def printable(text: str) -> str:
    """With control characters and undecodable bytes escaped, so that it is safe in JSON and on a terminal."""
    return "".join(c if c.isprintable() or c in "\u200c\u200d\xa0\u3000" else ascii(c)[1:-1] for c in text)


def decode_text(data: bytes, name: str, encoding: str) -> str:
    try:
        text = data.decode(encoding)
    except UnicodeError:
        raise wrong_encoding(name, encoding) from None
    if "\0" in text:
        raise wrong_encoding(name, encoding)
    return text.removeprefix("\ufeff")


def wrong_encoding(what: str, encoding: str, examples: str = "cp1252 or utf-16") -> Invalid:
    return Invalid(
        f"{printable(what)} is not {encoding.upper()} text. Save it as UTF-8, "
        f"or name its encoding with --encoding (over HTTP, the field `encoding`), such as {examples}."
    )
