"""What a learner tells `train` and `search`, and the fit that they advance round by round."""

import copy
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nbkit.errors import InputError
from nbkit.fingerprints import library_versions
from nbkit.learners.fitted import Fitted
from nbkit.learners.predictions import Predictions, Rows
from nbkit.learners.problem import Problem
from nbkit.learners.scaling import TargetScale
from nbkit.learners.seeding import seed_unseeded

Params = Mapping[str, Any]
# Reads a part that `Fitted.to_state` stored, by its name.
PartReader = Callable[[str], Any]


class TreeCount(NamedTuple):
    """The parameter that counts an estimator's rounds or trees, its value, and the learning `rate` of a round.

    Where a library's defaults depend on the count, only counts of one `group` share a fit. It is one of them.
    """

    parameter: str
    value: Any
    rate: float | None = None
    group: int | None = None


@dataclass(frozen=True)
class FitData:
    """The rows of one fit.

    Attributes
    ----------
    training
        The rows to learn from; with `pages`, a sample of them.
    scored
        The rows to predict as the rounds go by, under any names.
    pages
        Files that hold all the rows of a lazy table, as ``data``, ``label`` and ``weight`` arrays.
    resume
        What `StagedFit.snapshot` returned, to go on from.
    may_stop
        Whether the fit may be ended before its last round. If not, a learner may as well grow all at once.
    cache
        Shared by the fits on these very rows. A learner may keep what it builds from them here.
    building
        Held while the `cache` is filled, since those fits may be on several threads.
    """

    training: Rows
    scored: Mapping[str, Rows] = field(default_factory=dict)
    pages: Sequence[Path] = ()
    resume: Mapping[str, bytes] = field(default_factory=dict)
    may_stop: bool = True
    cache: dict[Hashable, Any] = field(default_factory=dict)
    building: threading.Lock = field(default_factory=threading.Lock, repr=False, compare=False)


class StagedFit:
    """A fit that grows by rounds or trees. `fitted` always predicts with the `rounds` so far."""

    rounds = 0
    _kept: Fitted | None = None

    def __init__(self, fitted: Fitted, data: FitData) -> None:
        self.fitted, self.data = fitted, data

    def advance(self, rounds: int = 1) -> None:
        """Add `rounds` rounds."""
        raise NotImplementedError

    def predictions(self, name: str) -> Predictions:
        """What the rounds so far say about the rows ``data.scored[name]``. Use it before the next round."""
        return Predictions(self.fitted, self.data.scored[name])

    def keep(self) -> None:
        """Note the present round as the one that `freeze` will be asked for."""
        self._kept = copy.deepcopy(self.fitted)

    def freeze(self, rounds: int | None = None) -> Fitted:
        """A copy that later rounds leave alone: of the present round, or of the `rounds` last kept."""
        return self._kept if rounds and self._kept else copy.deepcopy(self.fitted)

    def snapshot(self) -> dict[str, bytes]:
        """The files of a checkpoint. Only a learner with a `Learner.checkpoint_state` is asked."""
        raise NotImplementedError


class Learner:
    """The adapter of one learner. Its methods take an *estimator*: settings, with ``get_params``.

    A subclass needs `name`, `create` and `open`, and either `fit`, or `round_parameter` and `start`.

    Attributes
    ----------
    round_parameter
        The parameter that counts boosting rounds, for a learner that `start` can grow one round at a time.
    rate_parameter
        The parameter that sets its learning rate. A search forecasts slow rates from faster ones.
    aliases, other_params
        Further spellings of the estimator's parameters, and parameters that it takes without declaring them.
    grids
        For each task, a small grid to begin with.
    plain_settings
        What `train` chooses among when it is given no learner and no parameters, the simplest first.
    library
        The package that it computes with, if nbkit does not record that one's version for every model.
    """

    name = ""
    tasks: tuple[str, ...] = ("classification", "regression")
    round_parameter: str | None = None
    rate_parameter: str | None = None
    aliases: Mapping[str, str] = {}
    other_params: tuple[str, ...] = ()
    grids: Mapping[str, Params] = {}
    plain_settings: Sequence[Params] = ()
    library: str | None = None

    @property
    def only_task(self) -> str | None:
        """Its task, if it has just one."""
        return None if self.tasks[1:] else self.tasks[0]

    @property
    def kind(self) -> str:
        """The ``kind`` of the states that `open` reads."""
        return self.name

    def space(self, task: str) -> Params:
        """What a search with no grid draws from: lists of values, and ``scipy.stats`` distributions."""
        return self.grids.get(task, {})

    def for_quantile(self, quantile: float) -> Params:
        """The parameters with which it predicts this quantile of the target, if it can."""
        return {}

    def task_asked(self, given: Params) -> tuple[str | None, str]:
        """The task that the parameters `given` call for, if any, and the parameter that does."""
        return None, ""

    def create(self, task: str) -> Any:
        """An estimator with the default settings. The caller copies it."""
        raise NotImplementedError

    def configure(self, estimator: Any, given: Params, seed: int, threads: int | None) -> None:
        """Finish an estimator on which the user's parameters, `given`, have been set."""
        seed_unseeded(estimator, seed)

    def libraries(self) -> list[str]:
        """Its `library`, and those of any learners inside it."""
        return [self.library] if self.library else []

    def journal_key(self) -> tuple[Any, ...]:
        """What its scores depend on besides its arguments. A search reuses only journals with the same key."""
        return (library_versions(self.libraries()),) if self.libraries() else ()

    def prepares_itself(self) -> bool:
        """Whether it must get the raw frame."""
        return False

    def preparation(self, estimator: Any) -> dict[str, Any]:
        """The `Preparer` settings that suit it."""
        return {"scale": True, "encode": "onehot"}

    def wants_spare_categories(self) -> bool:
        """Whether the gaps and rare values of a categorical should reach it as one more category."""
        return False

    def check_problem(self, estimator: Any, problem: Problem) -> None:
        """Refuse settings that would go wrong on this problem."""

    def check_weights(self, estimator: Any) -> None:
        """Refuse an estimator that cannot take sample weights."""

    def target_scale(self, estimator: Any, problem: Problem, truth: np.ndarray) -> TargetScale | None:
        """How the target is moved for an estimator that would blur these values; ``None`` if it is not."""
        return None

    def has_probabilities(self, estimator: Any) -> bool:
        """Whether a fitted classifier will give probabilities."""
        return True

    def default_metric(self, estimator: Any) -> str | None:
        """The metric to use where the task's usual one would misjudge this estimator."""
        return None

    def metric_name(self, name: str, estimator: Any) -> str:
        """Complete a metric's name with a setting that the estimator's parameters give it."""
        stem, _, setting = (own := self.default_metric(estimator) or "").partition("@")
        return own if setting and name == stem else name

    def own_monitoring(self, estimator: Any) -> tuple[Any, Any]:
        """The metrics and the early stopping that the estimator's own parameters ask for."""
        return None, None

    def check_device(self, estimator: Any) -> None:
        """If the estimator asks for a device that is not there, warn, and move it to the CPU."""

    def rounds(self, estimator: Any) -> TreeCount | None:
        """How many rounds `start` can grow one at a time; ``None`` for an estimator that is fitted in one go."""
        name = self.round_parameter
        rate = getattr(estimator, self.rate_parameter) if self.rate_parameter else None
        return TreeCount(name, getattr(estimator, name), rate) if name else None

    def shared_count(self, estimator: Any, rows: int) -> TreeCount | None:
        """Its rounds or trees, if a longer fit on so many `rows` holds each shorter one."""
        return self.rounds(estimator)

    def frees_gil(self, estimator: Any) -> bool:
        """Whether its fits can run side by side on threads: safely, and nearly as fast as in processes."""
        return False

    def reads_32_bits(self, estimator: Any) -> bool:
        """Whether it rounds features to 32-bit floats, so that rows may be kept as those."""
        return False

    def binning(self, estimator: Any) -> Hashable:
        """The settings under which `bin_rows` gives the same; ``None`` if it keeps no rows of its own."""
        return None

    def bin_rows(self, estimator: Any, problem: Problem, data: FitData) -> None:
        """Put its own form of the training rows in the cache. Then `start` reads only their columns' types."""

    def reads_pages(self, estimator: Any) -> bool:
        """Whether `start` can train on `FitData.pages`."""
        return False

    def checkpoint_state(self) -> dict[str, Any]:
        """JSON data to store beside a snapshot, for `check_checkpoint`."""
        raise InputError(f"The learner {self.name} keeps no checkpoints. Leave out checkpoint=.")

    def check_checkpoint(self, state: dict[str, Any], files: Mapping[str, bytes]) -> None:
        """Raise a `FormatError` if a fit cannot go on from this snapshot."""

    def start(self, estimator: Any, problem: Problem, data: FitData) -> StagedFit:
        """Begin a fit of an estimator that has `rounds` or a `shared_count`. It goes no further than that."""
        raise NotImplementedError

    def fit(self, estimator: Any, problem: Problem, rows: Rows) -> Fitted:
        """Fit the estimator whole. It may be changed."""
        staged, count = self.start(estimator, problem, FitData(rows)), self.rounds(estimator)
        assert count is not None
        staged.advance(count.value)
        return staged.fitted

    def open(self, state: dict[str, Any], problem: Problem, part: PartReader) -> Fitted:
        """Undo `Fitted.to_state`."""
        raise NotImplementedError
