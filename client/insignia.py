"""Stands for the package `insignia`: the full package's if that is installed, or else the client's copy."""

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

_folders = [folder for folder in sys.path if Path(folder, __name__, "__init__.py").is_file()]
# The .pth file is not read where pip has installed with --target.
_spec = PathFinder.find_spec(__name__, [*_folders, str(Path(__file__).with_name("insignia_client"))])
assert _spec and _spec.loader
sys.modules[__name__] = module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[__name__])
