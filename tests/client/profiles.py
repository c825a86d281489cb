"""Small ICC profiles (version 2), made from the format's specification."""

import io
import struct

import numpy as np
from PIL import ImageCms

_D50 = (0.9642, 1, 0.8249)


def _fixed(*numbers):
    return struct.pack(f">{len(numbers)}i", *(round(65536 * each) for each in numbers))


def _xyz(*numbers):
    return b"XYZ \0\0\0\0" + _fixed(*numbers)


def _gamma(gamma):
    return b"curv\0\0\0\0" + struct.pack(">IHxx", 1, round(256 * gamma))


def _profile(kind, space, connection, tags):
    tags = {b"wtpt": _xyz(*_D50), **tags}
    table, body, start = b"", b"", 132 + 12 * len(tags)
    for name, content in tags.items():
        table += name + struct.pack(">II", start + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    header = struct.pack(
        ">I4xI4s4s4s12x4s28x", start + len(body), 0x02100000, kind, space, connection, b"acsp"
    )
    return (header + _fixed(*_D50)).ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + body


def grey_profile(gamma):
    return _profile(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": _gamma(gamma)})


def _table(inputs, outputs, points, values):
    """A lut16 with straight curves. `values`, from 0 to 1, are at a grid of `points` a side."""
    sizes = struct.pack(">4s4x3Bx", b"mft2", inputs, outputs, points) + _fixed(*np.eye(3).ravel())
    grid = (np.clip(values, 0, 1) * 65535).round().astype(">u2").tobytes()
    return sizes + struct.pack(">HH", 2, 2) + b"\0\0\xff\xff" * inputs + grid + b"\0\0\xff\xff" * outputs


# Adobe RGB's primaries, adapted to D50.
_PRIMARIES = np.array([(0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)])
WIDE = _profile(
    b"mntr",
    b"RGB ",
    b"XYZ ",
    {
        **{
            name + b"XYZ": _xyz(*primary)
            for name, primary in zip((b"r", b"g", b"b"), _PRIMARIES, strict=True)
        },
        **{name + b"TRC": _gamma(2.2) for name in (b"r", b"g", b"b")},
    },
)

# A press whose inks each take away one of those primaries' light, in proportion. XYZ is stored halved.
_INKS = np.indices([2] * 4).reshape(4, -1).T
_LIGHT = (1 - _INKS[:, :3]) * (1 - _INKS[:, 3:])
CMYK = _profile(b"scnr", b"CMYK", b"XYZ ", {b"A2B0": _table(4, 3, 2, _LIGHT @ _PRIMARIES / 2)})


def in_profile(image, profile):
    """The values that show an sRGB image under WIDE or CMYK."""
    wide = ImageCms.profileToProfile(image, ImageCms.createProfile("sRGB"), io.BytesIO(WIDE))
    return wide if profile == WIDE else wide.point(lambda level: 255 * (level / 255) ** 2.2).convert("CMYK")
