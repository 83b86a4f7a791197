"""A panel's slow work: one job at a time, off the thread that handles clicks."""

import threading
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from nbkit.errors import InputError, NbkitError, NbkitWarning, in_words

# Every panel's state changes under this one lock, and never for long. Panels feed each other, and locks
# of their own could deadlock.
STATE = threading.RLock()
_current = threading.local()


@dataclass(eq=False)
class Job:
    """Background work. `work` runs without the lock, and its value goes to `show`, under the lock.

    If the job was replaced or dropped in the meantime, the value goes to `discard`, to be freed.
    A job that `is_command` was asked for once, as saving is. Any other keeps a result in line with the controls.
    The warnings of one that `is_quiet` are not shown.
    """

    label: str
    work: Callable[[], Any]
    show: Callable[[Any], None] = lambda value: None
    discard: Callable[[Any], None] = lambda value: None
    is_command: bool = False
    is_quiet: bool = False
    is_done: bool = False
    error: str | None = None
    warnings: list[str] = field(default_factory=list)


class Jobs:
    """Keeps the latest job of each topic. Its thread lives only while there is work."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.latest: dict[Hashable, Job] = {}
        self._on_change = on_change
        self._cleanups: list[Callable[[], None]] = []
        self._thread: threading.Thread | None = None
        self.is_busy = False

    def is_pending(self, topic: Hashable) -> bool:
        return topic in self.latest and not self.latest[topic].is_done

    def add(self, topic: Hashable, job: Job) -> None:
        """Queue `job` in place of the last one of its `topic`."""
        with STATE:
            self.latest.pop(topic, None)
            self.latest[topic] = job
            self._wake()

    @contextmanager
    def reading_for(self, topic: Hashable) -> Iterator[None]:
        """Read the controls of a job. A slip in them stays on show as its error, until the next of `topic`."""
        try:
            yield
        except InputError as error:
            with STATE:
                self.latest[topic] = Job("", lambda: None, is_done=True, error=in_words(error))
            raise

    def add_cleanup(self, cleanup: Callable[[], None]) -> None:
        """Queue a function that frees a resource. It runs before any job, and is never dropped."""
        with STATE:
            self._cleanups.append(cleanup)
            self._wake()

    def drop(self, *topics: Hashable) -> None:
        """Forget the jobs of `topics`, or all of them, with their messages."""
        with STATE:
            for topic in topics or list(self.latest):
                self.latest.pop(topic, None)

    def drop_failed_commands(self) -> None:
        """Forget the errors of what the user has since moved on from."""
        with STATE:
            self.latest = {key: job for key, job in self.latest.items() if not (job.is_command and job.error)}

    def join(self, timeout: float) -> None:
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(timeout)

    def _wake(self) -> None:
        if not self.is_busy:
            self.is_busy = True
            self._thread = threading.Thread(target=self._serve, name="nbkit-panel", daemon=True)
            self._thread.start()

    def _serve(self) -> None:
        while True:
            with STATE:
                cleanup = self._cleanups.pop(0) if self._cleanups else None
                job = next((each for each in self.latest.values() if not each.is_done), None)
                if not (cleanup or job):
                    self.is_busy = False
                    self._on_change()
                    return
            if cleanup:
                with suppress(NbkitError, OSError):
                    cleanup()
            elif job:
                self._run(job)

    def _run(self, job: Job) -> None:
        _collect_warnings([] if job.is_quiet else job.warnings)
        try:
            value = job.work()
            with STATE:
                job.is_done = True
                if is_wanted := job in self.latest.values():
                    job.show(value)
            if not is_wanted:
                job.discard(value)
        except Exception as error:
            job.error = in_words(error)
        with STATE:
            job.is_done = True
            self._on_change()


class _WarningRouter:
    """Hands a job's warnings to the job. ``catch_warnings`` would take those of the user's cells too."""

    def __init__(self, others: Callable[..., None]) -> None:
        self._others = others

    def __call__(self, message: Any, *details: Any, **options: Any) -> None:
        if hasattr(_current, "warnings"):
            _current.warnings.append(str(message))
        else:
            self._others(message, *details, **options)


def _collect_warnings(into: list[str]) -> None:
    _current.warnings = into
    with STATE:
        if not isinstance(warnings.showwarning, _WarningRouter):
            warnings.showwarning = _WarningRouter(warnings.showwarning)
        # Python shows a warning once per location, and every job's warnings have the same one, in `threading`.
        warnings.filterwarnings("always", category=NbkitWarning, module="threading$")
