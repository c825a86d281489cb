"""A program that draws the SVG or PDF on its standard input. `vectors` runs it.

Its output is a line of JSON with the drawing's own width and height and its number of pages, and then a PNG.
"""

import io
import json
import os
import re
import struct
import sys
from contextlib import suppress
from xml.etree import ElementTree

Drawn = tuple[tuple[float, float, int], bytes]

_SVG, _XLINK = "http://www.w3.org/2000/svg", "http://www.w3.org/1999/xlink"
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_PIXELS = {
    "": 1,
    "px": 1,
    "in": 96,
    "cm": 96 / 2.54,
    "mm": 96 / 25.4,
    "pt": 96 / 72,
    "pc": 16,
    "em": 16,
    "ex": 8,
}
_STYLED = ("style", "fill", "stroke", "color", "stop-color", "flood-color", "lighting-color")
_ARGUMENT = r"(?:[^(),]|\((?:[^()]|\([^()]*\))*\))*"  # with brackets up to two deep
_VARIABLE = re.compile(rf"var\(\s*(--[\w-]+)\s*(?:,({_ARGUMENT}))?\)")
_THEMED = re.compile(rf"light-dark\(({_ARGUMENT}),{_ARGUMENT}\)")
_COLOUR = re.compile(r"(?i)(?<![\w-])(?:color|(?:ok)?l(?:ab|ch)|hwb|hsla?|rgba?)\([^(),]*\)")
_FOR_PRESSES = re.compile(r"(?<=[\w)])\s+(?:icc-color|icc-named-color|device-cmyk|cielab)\([^()]*\)")
_UNKNOWN = re.compile(r"(?i)(?<![\w-])(?:color|color-mix|(?:ok)?l(?:ab|ch)|hwb|var|device-cmyk)\(")


def svg(data: bytes, side: int, families: dict[str, str]) -> Drawn:
    import resvg_py

    # resvg gets the tree that was checked and not the text, which two parsers might read in two ways.
    root = ElementTree.fromstring(data)
    for element in root.iter():
        element.tag = element.tag if element.tag.startswith("{") else f"{{{_SVG}}}{element.tag}"
        tag = element.tag.rpartition("}")[2]
        if tag == "text" and not families:
            raise ValueError("it has text, and the service has no fonts. Convert the text to outlines")
        for name, target in element.items():
            outside = name.rpartition("}")[2] == "href" and not target.lstrip().startswith(("#", "data:"))
            if outside and tag in ("image", "feImage", "use"):
                raise ValueError(f"it links to {target[:80]!r}, and no other file is read. Embed that image")
            if outside:
                element.set(name, "")
    _simplify_colours(root)
    ElementTree.register_namespace("xlink", _XLINK)

    def render() -> bytes:
        return resvg_py.svg_to_bytes(
            ElementTree.tostring(root, "unicode"),
            dpi=96,
            resources_dir=os.devnull,  # a link that is no id and no valid data is tried as a path below this
            font_family=families.get("sans-serif"),
            serif_family=families.get("serif"),
            sans_serif_family=families.get("sans-serif"),
            monospace_family=families.get("monospace"),
        )

    # A drawing that declares no size is as large as its content, which the header of its PNG tells.
    width, height = _declared_size(root) or struct.unpack_from(">II", render(), 16)
    if min(width, height) <= 0:
        raise ValueError("its width or its height is not greater than 0")
    # The size is set in the tree, since resvg rounds a small one to whole pixels before it scales it.
    if not _view_box(root):
        root.set("viewBox", f"0 0 {width} {height}")
    for name, length in ("width", width), ("height", height):
        root.set(name, str(max(round(side * length / max(width, height)), 1)))
    return (width, height, 1), render()


def _view_box(root: ElementTree.Element) -> list[float]:
    """Its width and height, or nothing if it has none that is valid."""
    sides = list(map(float, re.findall(_NUMBER, root.get("viewBox", ""))))[2:]
    return sides if len(sides) == 2 and min(sides) > 0 else []


def _declared_size(root: ElementTree.Element) -> tuple[float, float] | None:
    """In CSS pixels. A side that is left out, or given in percent, follows from the `viewBox`."""
    view = _view_box(root)

    def length(axis: int) -> float | None:
        found = re.fullmatch(rf"\s*({_NUMBER})(%|[a-z]*)\s*", root.get(("width", "height")[axis], ""))
        unit = found and (_PIXELS | ({"%": view[axis] / 100} if view else {})).get(found[2])
        return float(found[1]) * unit if found and unit else None

    width, height = length(0), length(1)
    if width is not None and height is not None:
        return width, height
    if not view:
        return None
    zoom = width / view[0] if width else height / view[1] if height else 1
    return view[0] * zoom, view[1] * zoom


def _simplify_colours(root: ElementTree.Element) -> None:
    """Write every colour as plain sRGB. resvg knows no newer CSS, and paints what it does not know black."""
    sheets = [element for element in root.iter(f"{{{_SVG}}}style") if element.text]
    variables: dict[str, set[str]] = {}
    for css in [*(sheet.text for sheet in sheets), *(element.get("style") for element in root.iter())]:
        for name, value in re.findall(r"(--[\w-]+)\s*:([^;{}]*)", css or ""):
            variables.setdefault(name, set()).add(value.strip())

    def resolved(found: re.Match[str]) -> str:
        """Which of several definitions applies is the cascade's to say, so such a variable stays unknown."""
        values = variables.get(found[1]) or {found[2] or found[0]}
        return next(iter(values)).strip() if len(values) == 1 else found[0]

    def plain(css: str) -> str:
        for _ in range(3):  # a variable may be defined by another
            css = _VARIABLE.sub(resolved, css)
        css = _THEMED.sub(lambda found: found[1].strip(), _FOR_PRESSES.sub("", css))
        return _COLOUR.sub(_in_srgb, css)

    def declarations(css: str, given: set[str]) -> str:
        """Without those that are still unknown, so that an earlier value of the property applies."""
        kept = []
        for part in re.split(r"(?<=[;{])|(?=})", plain(css)):
            name = part.partition(":")[0].strip()
            if name in _STYLED and _UNKNOWN.search(part):
                if name not in given:
                    raise ValueError(f"the colour in {part.strip()[:80]!r} is not read. Use a plain one")
                continue
            given = set() if part.endswith("{") else given | {name}
            kept.append(part)
        return "".join(kept)

    for sheet in sheets:
        sheet.text = declarations(sheet.text or "", set())
    for element in root.iter():
        for name in element.attrib.keys() & _STYLED[1:]:
            element.set(name, declarations(f"{name}:{element.get(name)}", set()).partition(":")[2])
        if style := element.get("style"):
            element.set("style", declarations(style, set(element.attrib)))


def _in_srgb(found: re.Match[str]) -> str:
    from coloraide import Color

    colour = Color.match(found[0], fullmatch=True)
    return colour.color.convert("srgb").to_string(hex=True, fit="clip") if colour else found[0]


def pdf(data: bytes, side: int) -> Drawn:
    """Forms are not set up, so no script runs. PDFium follows no link to a file or an address."""
    import pypdfium2

    document = pypdfium2.PdfDocument(data)
    page = document[0]
    width, height = page.get_size()
    scale = (side - 1e-3) / max(width, height)  # the size is rounded up
    encoded = io.BytesIO()
    page.render(scale, fill_color=(255, 255, 255, 0)).to_pil().save(encoded, "PNG", compress_level=0)
    return (width, height, len(document)), encoded.getvalue()


def main() -> None:
    order = json.loads(sys.argv[1])
    with suppress(ImportError, ValueError):  # on Windows, or under a lower limit already
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (order["seconds"],) * 2)
        resource.setrlimit(resource.RLIMIT_DATA, (order["memory"],) * 2)
    data = sys.stdin.buffer.read()
    try:
        about, png = (
            svg(data, order["side"], order["fonts"]) if order["format"] == "SVG" else pdf(data, order["side"])
        )
    except MemoryError:
        raise
    except Exception as error:
        sys.stdout.buffer.write(f"{str(error)[:300].rstrip('.')}.".encode(errors="replace"))
        sys.exit(order["refused"])
    sys.stdout.buffer.write(json.dumps(about).encode() + b"\n" + png)


if __name__ == "__main__":
    main()
