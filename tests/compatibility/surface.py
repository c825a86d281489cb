"""What programs can rely on: the OpenAPI document, the package `insignia`, and the command line.

To record a release, run this file with that release's code first on PYTHONPATH, and name a new folder
under `released/`. A recorded folder never changes.
"""

import ast
import importlib
import inspect
import json
import pkgutil
import sys
import tempfile
import typing
from pathlib import Path

from pydantic import BaseModel

import insignia
from index_store.store import Store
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


def _defined(module):
    names = list(getattr(module, "__all__", ()))
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names += [
                each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)
            ]
    return [name for name in names if not name.startswith("_")]


def package():
    """By `module:name` or `module:Class.member`, its signature; None for what is not called."""
    found = {}
    inner = (each.name for each in pkgutil.walk_packages(insignia.__path__, "insignia."))
    for module in map(importlib.import_module, ["insignia", *inner]):
        for name in _defined(module):
            value, path = getattr(module, name), f"{module.__name__}:{name}"
            found[path] = signature(value) if inspect.isclass(value) or inspect.isfunction(value) else None
            for base in value.__mro__ if inspect.isclass(value) else ():
                for member in vars(base) if base.__module__.startswith("insignia") else ():
                    if not member.startswith("_") and not hasattr(BaseModel, member):
                        own = getattr(value, member)
                        found[f"{path}.{member}"] = signature(own) if inspect.isroutine(own) else None
    return found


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
