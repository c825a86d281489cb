"""The `insignia` command. Each subcommand imports what it needs only when it runs."""

import sys
from typing import Annotated, Any

import typer

from insignia.errors import InsigniaError
from service import VERSION
from service.cli import (
    catalog,
    evaluating,
    history,
    keys,
    managing,
    recognizing,
    scanning,
    searching,
    serving,
    storage,
    transfer,
    undoing,
)
from service.settings import variable

# Typer's own tracebacks print local variables, keys among them.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for module in (
    serving,
    transfer,
    recognizing,
    scanning,
    searching,
    evaluating,
    catalog,
    managing,
    history,
    undoing,
    keys,
    storage,
):
    module.register(app)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(VERSION)
        raise typer.Exit


@app.callback()
def _insignia(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Visual recognition: teach it one image, and it finds the thing in any photo."""


def command() -> Any:
    """The command tree, in which each option of a subcommand is also an environment variable."""
    group: Any = typer.main.get_command(app)
    for subcommand in group.commands.values():
        for option in subcommand.params:
            if option.param_type_name == "option" and not option.envvar:
                option.envvar = variable(max(option.opts, key=len))
    return group


def main() -> None:
    try:
        command()(prog_name="insignia")
    except InsigniaError as error:
        sys.exit(f"insignia: {error.detail}")
