"""The steps of every write, named so that tests can crash or fail at each of them in turn."""

from collections.abc import Callable

observer: Callable[[str], None] | None = None


def reach(step: str) -> None:
    if observer:
        observer(step)
