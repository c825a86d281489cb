"""What a message tells its reader to use exists: each flag, command, variable, route and extra."""

import ast
import re
import tomllib
from pathlib import Path

import pytest

from service.cli import command
from tests.compatibility import surface

ROOT = Path(__file__).parents[2]
PACKAGES = ("insignia", "service", "worker", "index_store")
OTHERS_FLAGS = {"--help", "--data-binary"}  # typer's and curl's


def sentences(path):
    """Its texts that hold a space. What an f-string fills in reads `{}`."""
    tree = ast.parse(path.read_text("utf-8"))
    formatted = [node for node in ast.walk(tree) if isinstance(node, ast.JoinedStr)]
    parts = {part for node in formatted for part in node.values}
    texts = ["".join(p.value if isinstance(p, ast.Constant) else "{}" for p in n.values) for n in formatted]
    texts += [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in parts]
    return [text for text in texts if isinstance(text, str) and " " in text]


@pytest.fixture(scope="module")
def named():
    """What a pattern finds in all messages, each with one of the files that has it."""
    files = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py")]
    texts = [(text, path.relative_to(ROOT)) for path in files for text in sentences(path)]

    def find(pattern):
        found = {name: str(path) for text, path in texts for name in re.findall(pattern, text)}
        assert found
        return found

    return find


def unknown(found, known):
    return {name: path for name, path in found.items() if name not in known}


def test_commands_flags_and_variables(named):
    commands = command().commands
    options = [option for each in commands.values() for option in each.params]
    flags = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
    assert unknown(named(r"(?<![\w-])--[a-z][a-z-]*[a-z]\b(?![-{])"), flags | OTHERS_FLAGS) == {}
    assert unknown(named(r"`insignia ([a-z]+)"), commands) == {}
    assert unknown(named(r"\bINSIGNIA_[A-Z_]+\b"), {option.envvar for option in options}) == {}


def test_routes(named):
    def plain(route):
        return re.sub(r"\{\w*\}", "{}", route)

    paths = surface.openapi()["paths"]
    routes = {plain(f"{method.upper()} {path}") for path in paths for method in paths[path]}
    found = named(r"\b(?:GET|POST|PUT|PATCH|DELETE) /v1/[\w/{}]*[\w}](?=[\s.,`?]|$)")
    assert unknown({plain(route): path for route, path in found.items()}, routes) == {}


def test_extras(named):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert unknown(named(r"(?:extra `|EXTRAS=|insignia\[|\.\[)([a-z]+)"), extras) == {}
