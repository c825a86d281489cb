"""Text in any script, from the fonts that this machine has. Pillow has no font fallback of its own."""

import shutil
import subprocess
import unicodedata
from functools import lru_cache
from itertools import groupby

from PIL import Image, ImageDraw, ImageFont

Face = tuple[str, int]  # a font file, and which of its faces

_BUILT_IN: Face = ("", 0)
# Pillow looks for these in the system's folders: those of Linux, macOS and Windows in turn.
_COMMON = (
    *("DejaVuSans-Bold.ttf", "NotoSans-Bold.ttf"),
    *("Arial Bold.ttf", "Arial Unicode.ttf"),
    *("segoeuib.ttf", "msyhbd.ttc", "malgunbd.ttf", "Nirmala.ttc", "NirmalaB.ttf", "LeelaUIb.ttf"),
)
_NO_GLYPH = "\U0010ffff"


def text_mask(text: str, size: int) -> Image.Image:
    """One line, white on black, 1.5 sizes high. A character that no font has is spelt as its code point."""
    runs = [(_font(face, size), run) for face, run in _runs(text)]
    widths = [font.getlength(run) for font, run in runs]
    mask = Image.new("L", (int(sum(widths)) + 2, round(1.5 * size)))
    pen, x = ImageDraw.Draw(mask), 0.0
    for (font, run), width in zip(runs, widths, strict=True):
        pen.text((x, round(1.1 * size)), run, 255, font, "ls")
        x += width
    return mask


@lru_cache(maxsize=1)
def generic_families() -> dict[str, str]:
    """The names of installed fonts for CSS's serif, sans-serif and monospace; empty if there are none."""
    families = {}
    for generic in ("serif", "sans-serif", "monospace"):
        if face := _ask_fontconfig(generic) or next(iter(_known_faces()), None):
            families[generic] = str(_font(face, 16).getname()[0])
    return families


def _runs(text: str) -> list[tuple[Face, str]]:
    """One font for all of it where possible, as only then are shaping and direction right throughout."""
    text = "".join(" " if unicodedata.category(c) in ("Cc", "Zl", "Zp") else c for c in text)
    faces = [_face_for(character) for character in text]
    for face in dict.fromkeys(filter(None, faces)):
        if all(_has(face, character) for character in text):
            return [(face, text)]
    plain = _face_for("U") or _BUILT_IN
    pieces: list[tuple[Face, str]] = []
    for character, own in zip(text, faces, strict=True):
        if pieces and not character.isalnum() and _has(pieces[-1][0], character):
            pieces.append((pieces[-1][0], character))
        elif own:
            pieces.append((own, character))
        elif unicodedata.category(character) not in ("Cf", "Mn"):
            pieces.append((plain, f"[U+{ord(character):04X}]"))
    return [(face, "".join(c for _, c in run)) for face, run in groupby(pieces, key=lambda piece: piece[0])]


@lru_cache(maxsize=4096)
def _face_for(character: str) -> Face | None:
    for face in _known_faces():
        if _has(face, character):
            return face
    suggested = _ask_fontconfig(f"sans:bold:color=false:charset={ord(character):x}")
    if suggested and _has(suggested, character):
        _known_faces().append(suggested)
        return suggested
    return _BUILT_IN if _has(_BUILT_IN, character) else None


@lru_cache(maxsize=1)
def _known_faces() -> list[Face]:
    faces = []
    for name in _COMMON:
        try:
            faces.append((str(ImageFont.truetype(name).path), 0))
        except OSError:
            continue
    return faces


def _ask_fontconfig(pattern: str) -> Face | None:
    if not (program := shutil.which("fc-match")):
        return None
    reply = subprocess.run([program, "-f", "%{index} %{file}", pattern], capture_output=True, text=True)
    index, _, file = reply.stdout.partition(" ")
    return (file, int(index)) if file else None


@lru_cache(maxsize=16384)
def _has(face: Face, character: str) -> bool:
    """A font draws every character that it lacks as one and the same glyph."""
    try:
        font = _font(face, 16).font_variant(layout_engine=ImageFont.Layout.BASIC)
    except OSError:  # a bitmap font, which has no such size
        return False
    return character == " " or bytes(font.getmask(character)) != bytes(font.getmask(_NO_GLYPH))


def _font(face: Face, size: int) -> ImageFont.FreeTypeFont:
    """Opened anew each time: threads cannot share a FreeType face."""
    font = ImageFont.load_default(size) if face == _BUILT_IN else ImageFont.truetype(face[0], size, face[1])
    assert isinstance(font, ImageFont.FreeTypeFont)
    return font
