"""Small pictures, folders and archives."""

import io
import zipfile

from tests.pictures import clutter, encode, logo, paste

HOSTILE = '=1+1;<b>"Ü"</b>/名'
MARKS = {"Acme": logo(901, (160, 160)), HOSTILE: logo(902, (160, 160))}
BOX = (140, 40, 160, 160)


def photo(mark=None, seed=0):
    """A scene with `mark` in BOX."""
    scene = clutter(seed, (360, 260))
    if mark:
        paste(scene, mark, (220, 120))
    return scene


def small(seed):
    """A PNG that is quick to teach."""
    return encode(logo(seed, (64, 64)))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
