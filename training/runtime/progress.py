"""A progress bar, in a terminal or a notebook, and nowhere else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich import progress as bars
from rich.console import Console

from fewpair.training.runtime.monitor import Monitor, Progress

_PAUSE = 0.1


@contextmanager
def progress_bar(stage: str, *, wanted: bool = True) -> Iterator[Callable[[str, float], None]]:
    """Yields a function that takes the stage and the fraction done."""
    console, drawn = Console(stderr=True), 0.0
    if wanted and console.is_jupyter:
        yield _in_notebook(stage)
        return
    columns = (
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.description}", markup=False),
    )
    hidden = not (wanted and console.is_terminal)
    # A thread that redrew it could hold a lock at the moment that a fit forks.
    with bars.Progress(
        *columns, console=console, transient=True, disable=hidden, auto_refresh=False
    ) as bar:
        task = bar.add_task(stage, total=1.0)

        def show(name: str, fraction: float) -> None:
            nonlocal drawn
            if monotonic() > drawn + _PAUSE:
                bar.update(task, description=name, completed=fraction, refresh=True)
                drawn = monotonic()

        yield show


def _in_notebook(stage: str) -> Callable[[str, float], None]:
    """rich's bar would need ipywidgets there."""
    from IPython.display import Pretty, display

    shown = f"{stage}: 0%"
    handle = display(Pretty(shown), display_id=True)

    def show(name: str, fraction: float) -> None:
        nonlocal shown
        if shown != (shown := f"{name}: {fraction:.0%}"):
            handle.update(Pretty(shown))

    return show


class Shown(Monitor):
    def __init__(self, show: Callable[[str, float], None]) -> None:
        self._show = show

    def progress(self, progress: Progress) -> None:
        self._show(progress.stage, progress.fraction)
