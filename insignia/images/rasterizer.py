"""A program that draws the SVG or PDF on its standard input, as a PNG on its output. `vectors` runs it."""

import io
import json
import os
import sys
from contextlib import suppress
from xml.etree import ElementTree

_SVG, _XLINK = "http://www.w3.org/2000/svg", "http://www.w3.org/1999/xlink"


def svg(data: bytes, side: int, families: dict[str, str]) -> bytes:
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
    ElementTree.register_namespace("xlink", _XLINK)
    return bytes(
        resvg_py.svg_to_bytes(
            ElementTree.tostring(root, "unicode"),
            width=side,
            height=side,
            dpi=96,
            resources_dir=os.devnull,  # a link that is no id and no valid data is tried as a path below this
            font_family=families.get("sans-serif"),
            serif_family=families.get("serif"),
            sans_serif_family=families.get("sans-serif"),
            monospace_family=families.get("monospace"),
        )
    )


def pdf(data: bytes, side: int) -> bytes:
    """Forms are not set up, so no script runs. PDFium follows no link to a file or an address."""
    import pypdfium2

    page = pypdfium2.PdfDocument(data)[0]
    scale = (side - 1e-3) / max(page.get_size())  # the size is rounded up
    encoded = io.BytesIO()
    page.render(scale, fill_color=(255, 255, 255, 0)).to_pil().save(encoded, "PNG", compress_level=0)
    return encoded.getvalue()


def main() -> None:
    order = json.loads(sys.argv[1])
    with suppress(ImportError, ValueError):  # on Windows, or under a lower limit already
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (order["seconds"],) * 2)
        resource.setrlimit(resource.RLIMIT_DATA, (order["memory"],) * 2)
    data = sys.stdin.buffer.read()
    try:
        png = (
            svg(data, order["side"], order["fonts"]) if order["format"] == "SVG" else pdf(data, order["side"])
        )
    except MemoryError:
        raise
    except Exception as error:
        sys.stdout.buffer.write(f"{str(error)[:300].rstrip('.')}.".encode(errors="replace"))
        sys.exit(order["refused"])
    sys.stdout.buffer.write(png)


if __name__ == "__main__":
    main()
