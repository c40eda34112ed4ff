"""What a long command shows while it works. All of it goes to standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event
from rich.console import Console
from rich.progress import Progress

_console = Console(stderr=True)


class _Announcer(event.Listener):
    """Numba starts a compilation only when its cache has none."""

    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            self.announced = True
            _console.print("Compiling the engine for this machine. This happens only once.")

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def progress(doing: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal, and give the function that advances it. With no `total`, the bar only pulses."""
    bar = Progress(console=_console, transient=True, disable=not _console.is_terminal)
    with bar, event.install_listener("numba:compile", _announcer):
        task = bar.add_task(doing, total=total)
        yield lambda steps: bar.advance(task, steps)


_announcer = _Announcer()
