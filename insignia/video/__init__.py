"""Reading, drawing on and reporting on videos. The modules that decode need the extra `video`."""

from importlib.util import find_spec

from insignia.errors import UnsupportedMedia

FORMATS = "MP4, MOV, MKV, WebM, AVI or MPEG-TS"


def is_installed() -> bool:
    return find_spec("av") is not None


def require() -> None:
    if not is_installed():
        raise UnsupportedMedia(
            "Videos and m4a files need an extra. In Insignia's folder, run: pip install '.[video]'"
        )
