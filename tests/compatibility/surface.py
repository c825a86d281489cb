"""What programs can rely on: the OpenAPI document, the package `insignia`, and the command line.

To record a release, run this file with that release's checkout first on PYTHONPATH, and name a new folder
under `released/`. A recorded folder never changes.
"""

import inspect
import json
import pkgutil
import re
import sys
import tempfile
import typing
from pathlib import Path

from pydantic import BaseModel

import insignia
from index_store.store import Store
from insignia import errors, models
from service.app import create_app
from service.cli import command
from service.settings import ServeSettings

_PLAIN = (bool, int, float, str, bytes, tuple, list, dict, type(None))


def openapi():
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        app = create_app(ServeSettings(), store, 1)
        while not hasattr(app, "openapi"):
            app = app.app
        return app.openapi()


def signature(function):
    """Of each parameter: its name, its kind, and its default, or None if it has none."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [[each.name, each.kind.name, _default(each.default)] for each in parameters]


def _default(value):
    if value is inspect.Parameter.empty:
        return None
    return repr(value) if isinstance(value, _PLAIN) else "..."


def package():
    """What the docs show, by `module:name` or `module:Class.member`: its signature, if it is called."""
    root = Path(insignia.__file__).parents[1]
    docs = "".join(page.read_text() for page in (root / "README.md", *root.glob("docs/**/*.md")))
    words = set(re.findall(r"\w+", "".join(re.findall(r"```.*?```|`.*?`", docs, re.DOTALL))))
    paths = [f"insignia:{name}" for name in insignia.__all__]
    paths += [f"insignia.errors:{name}" for name in dir(errors) if name[0].isupper()]
    paths = [path for path in paths if path.partition(":")[2] in words | {"Result"}]
    paths += [
        f"{path}.{member}"
        for path in paths
        for member in dir(pkgutil.resolve_name(path))
        if member in words | {"close", "aclose"}
        and not (hasattr(BaseModel, member) or hasattr(Exception, member))
    ]
    paths += [f"{module}:{name}" for module, name in re.findall(r"`(insignia\.\w+)\.(\w+)\(", docs)]
    found = {path: pkgutil.resolve_name(path) for path in paths}
    # Programs get the models as results, so their names count. Their fields are in the OpenAPI document.
    results = [name for name, value in vars(models).items() if BaseModel in getattr(value, "__mro__", ())[1:]]
    return {path: signature(value) if callable(value) else None for path, value in found.items()} | {
        f"insignia.models:{name}": None for name in results
    }


def _choices(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    return [choice for inner in typing.get_args(annotation) for choice in _choices(inner)]


def commands():
    """Of each command: its arguments in order, and its options by flag."""

    def described(parameter):
        return {
            "required": parameter.required,
            "default": _default(parameter.default),
            "variable": parameter.envvar,
            "flag": bool(getattr(parameter, "is_flag", False)),
            "many": parameter.multiple or parameter.nargs == -1,
            "choices": _choices(parameter.type_descriptor.annotation),
        }

    return {
        name: {
            "arguments": [described(each) for each in one.params if each.param_type_name == "argument"],
            "options": {
                flag: described(each)
                for each in one.params
                if each.param_type_name == "option"
                for flag in (*each.opts, *each.secondary_opts)
            },
        }
        for name, one in command().commands.items()
    }


def _lines(mapping):
    """JSON with a line for each entry."""
    return (
        "{\n"
        + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in mapping.items())
        + "\n}\n"
    )


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(parents=True)
    (target / "openapi.json").write_text(json.dumps(openapi(), indent=1) + "\n")
    (target / "package.json").write_text(_lines(package()))
    (target / "commands.json").write_text(_lines(commands()))
