"""Trains a point's model on all the rows of a search, with the user's code as it was when it was scored."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from sklearn import config_context, get_config

from nbkit.backends.shipping import snapshot
from nbkit.data.splitting.structure import PartRecord, Structure
from nbkit.errors import SearchError
from nbkit.fingerprints import Unfingerprintable
from nbkit.fingerprints.hasher import Hasher
from nbkit.metrics.registry import Metric, parse_objective, resolve_metric
from nbkit.models.model import Model
from nbkit.models.training.train import train
from nbkit.tuning.options import SearchOptions
from nbkit.tuning.recipes import Recipes
from nbkit.tuning.trial import Point


class Refit:
    """Keeps a copy of the learners, the preparation, the metrics and the objects among `points`.

    The copy has its own copies of the user's functions, classes and their globals, so later edits miss it.

    Attributes
    ----------
    data
        The rows that have a target. `kept` marks them under the `index` of all the rows.
    cluster
        Where later fits run: as usual, unless the search was serial.
    """

    cluster: str | None = None

    def __init__(
        self,
        data: pd.DataFrame,
        index: pd.Index,
        kept: np.ndarray,
        recipes: Recipes,
        options: SearchOptions,
        points: Sequence[Point],
    ) -> None:
        self.data, self.index, self.kept, self._config = data, index, kept, get_config()
        arguments = {"positive": options.positive, "sample_weight": options.sample_weight}
        arguments["metric"] = list(parse_objective(options.metric).metrics) or None
        values = (value for point in points for value in point.values())
        objects = {id(value): value for value in values if not isinstance(value, str | int | float | None)}
        self._originals = list(objects.values())  # Keeps their ids from being reused.
        self.recipes, self._arguments, self._copies = snapshot((recipes.unused(), arguments, objects))
        self.note_code()

    def __call__(self, point: Point) -> Model:
        self.check_code()
        recipe = self.recipes.of(self.copied(point))
        settings = {"learner": recipe.learner, "params": recipe.params, "prepare": recipe.prepare}
        with config_context(**self._config):
            model = train(
                self.data, recipe.problem.target, task=recipe.problem.task, **settings, **self._arguments
            )
        self.note_code()
        return model

    @property
    def structure(self) -> Structure:
        """How the rows were held out."""
        record = PartRecord.of(self.data)
        assert record is not None
        return record.structure

    @property
    def metric(self) -> Metric:
        """The copy of the deciding metric, if the user named one."""
        return resolve_metric(self._arguments["metric"], self.recipes.base.problem)

    def copied(self, point: Point) -> Point:
        """The point with the copies of its objects."""
        return {name: self._copies.get(id(value), value) for name, value in point.items()}

    def note_code(self) -> None:
        """Take the code as it is now for unchanged. Fitting may itself change a global, such as a counter."""
        self._digest = self._code_digest()

    def check_code(self) -> None:
        """A module that the code imports as it runs, or an environment variable that it reads, has no copy."""
        if self._digest and self._code_digest() != self._digest:
            raise SearchError(
                "Code that the learner uses has changed since the search, so its winner would not be the model "
                "that was scored. Run the search again."
            )

    def _code_digest(self) -> str | None:
        base = self.recipes.base
        with suppress(Unfingerprintable):
            return Hasher().fingerprint((base.learner, self.recipes.learners, base.prepare, self._copies))
        return None
