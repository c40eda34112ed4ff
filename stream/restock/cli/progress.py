"""What a long command shows while it works. All of it goes to standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event
from rich.console import Console
from rich.progress import Progress

_console = Console(stderr=True)


class _Compiling(event.Listener):
    """Numba starts a compilation only when its cache has none."""

    announced = False

    def __init__(self, bar: Progress) -> None:
        self._bar, self._loops = bar, 0
        self._task = bar.add_task("Compiling", total=None, visible=False)

    def on_start(self, _: object) -> None:
        if not _Compiling.announced:
            _Compiling.announced = True
            _console.print("Compiling for this machine. Each part of the engine is compiled once, when first used.")

    def on_end(self, _: object) -> None:
        self._loops += 1
        self._bar.update(self._task, description=f"Compiled {self._loops} functions", visible=True)


@contextmanager
def progress(doing: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal, and give the function that advances it. With no `total`, the bar only pulses."""
    bar = Progress(console=_console, transient=True, disable=not _console.is_terminal)
    task = bar.add_task(doing, total=total)
    with bar, event.install_listener("numba:compile", _Compiling(bar)):
        yield lambda steps: bar.advance(task, steps)
