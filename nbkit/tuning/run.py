"""Work that goes on in the background, and the handle that a user holds on it."""

import asyncio
from collections.abc import Generator
from functools import cached_property
from typing import Any, Generic, TypeVar

import pandas as pd

from nbkit.display import Watchable
from nbkit.errors import SearchError, warn
from nbkit.process.waiting import result_of, wait_for
from nbkit.tuning.execution.runner import Progress, Runner
from nbkit.tuning.execution.state import SearchState
from nbkit.tuning.files.listing import Entry
from nbkit.tuning.refit import Refit
from nbkit.tuning.result import SearchResult, spelled

Result = TypeVar("Result")
_AFTER_AN_INTERRUPT = (
    "The engines are free. Run the same call again to go on from here.\n"
    "The results so far are this exception's .result. In a notebook, run this next:\n"
    "    import sys; result = sys.last_value.result"
)


class BackgroundRun(Watchable, Generic[Result]):
    """What searches and experiments share while they run."""

    _view = "tuning.run"

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def snapshot(self) -> Result:
        """The results so far."""
        raise NotImplementedError

    def _concluded(self, result: Result) -> Result:
        """Raise or warn about the final `result` as it deserves."""
        return result

    @property
    def done(self) -> bool:
        """Whether the run has ended, for any reason."""
        return self._runner.finished.done()

    @property
    def state(self) -> str:
        """``"running"``, ``"stopping"``, ``"stopped"``, ``"finished"`` or ``"failed"``."""
        if not self.done:
            return "stopping" if self._runner.stopping.is_set() else "running"
        if self.error:
            return "failed"
        return "finished" if all(search.is_over for search in self._runner.searches.values()) else "stopped"

    @property
    def error(self) -> BaseException | None:
        """What ended the run early, if anything did."""
        return self._runner.finished.exception() if self.done else None

    @property
    def progress(self) -> Progress:
        """The share done, the seconds spent and left, the engines, the points by status, and any slow fits."""
        return self._runner.progress()

    def stop(self, wait: bool = True) -> None:
        """Free the engines and keep the results so far. Starting the same work again goes on from there.

        Parameters
        ----------
        wait : bool, default True
            Return only once the engines are free.
        """
        self._runner.stopping.set()
        if wait:
            self._runner.stop()

    def wait(self, timeout: float | None = None) -> bool:
        """Wait for the end, and say whether it has come.

        Parameters
        ----------
        timeout : float, default None
            The most seconds to wait. ``None`` waits for as long as it takes.
        """
        return wait_for(self._runner.finished, timeout)

    def result(self, timeout: float | None = None) -> Result:
        """Wait for the end and return the result, which is partial after `stop`.

        Widgets get no clicks while a cell waits here; they do during ``await run``.

        Parameters
        ----------
        timeout : float, default None
            Raise ``TimeoutError`` after so many seconds. ``None`` waits for as long as it takes.
        """
        result_of(self._runner.finished, timeout)
        return self._result

    @cached_property
    def _result(self) -> Result:
        return self._concluded(self.snapshot())

    def block(self, progress: bool = True) -> Result:
        """Wait with a progress display. An interrupt stops the run, and has the results so far as `.result`."""
        try:
            if progress:
                self._watch()
            self.wait()
        except BaseException as interrupt:
            self.stop()
            interrupt.result = self.snapshot()  # type: ignore[attr-defined]
            interrupt.add_note(_AFTER_AN_INTERRUPT)
            raise
        return self.result()

    def __await__(self) -> Generator[Any, None, Result]:
        yield from asyncio.wrap_future(self._runner.finished).__await__()
        return self.result()

    def __repr__(self) -> str:
        now = self.progress
        return f"{type(self).__name__}({now.waiting or self.state}, {now.share:.0%} done)"


class SearchRun(BackgroundRun[SearchResult]):
    """A search in the background. As a cell's value it shows as a live widget with a Stop button.

    Examples
    --------
    >>> import nbkit as nk
    >>> run = nk.start_search(nk.example("iris"), "target", {"max_depth": [1, 2], "n_estimators": [10]})
    >>> run.result().to_frame()["status"].tolist()
    ['completed', 'completed']
    """

    def __init__(self, search: SearchState, refit: Refit, cluster: Any, about: dict[str, Any]) -> None:
        self._search, self._refit, self._about, self._entry = search, refit, about, Entry()
        refit.cluster = "serial" if cluster == "serial" else None
        super().__init__(Runner([search], cluster))
        # Nobody may ever ask a background search for its result.
        self._runner.finished.add_done_callback(lambda _: self._entry.write(self.snapshot))

    def snapshot(self) -> SearchResult:
        result = SearchResult(self._search, self._refit)
        result.about = self._about
        return result

    def to_frame(self) -> pd.DataFrame:
        """The table of grid points as it stands."""
        return self.snapshot().to_frame()

    @property
    def error(self) -> BaseException | None:
        return super().error or (total_failure(self._search) if self.done else None)

    def _concluded(self, result: SearchResult) -> SearchResult:
        if error := self.error:
            raise error
        result.notes += filter(None, [self._entry.write(self.snapshot)])
        for text in result.warnings():
            warn(text)
        if self._search.follow_up and result.is_complete:
            _ = result.best_model  # A budget covers this too.
        return result


def total_failure(search: SearchState) -> SearchError | None:
    """The error for a search that is over with no winner, overall or in some outer fold."""
    for study in search.studies if search.is_over else ():
        if study.winner() is None and (
            study is search.final or study in [*search.inner, *search.outer.values()]
        ):
            at = min(study.outcomes)
            what = "Every grid point failed"
            if study is not search.final:
                what = "An outer fold could not be scored"
            return SearchError(f"{what}. With {spelled(study.points[at])}: {study.outcomes[at].reason}")
    return None
