"""Trains a point's model on all the rows of a search, with the user's code as it was when it was scored."""

from collections.abc import Hashable, Sequence
from contextlib import suppress

import pandas as pd
from sklearn import config_context, get_config

from nbkit.backends.shipping import snapshot
from nbkit.errors import SearchError
from nbkit.fingerprints import Unfingerprintable
from nbkit.fingerprints.hasher import Hasher
from nbkit.metrics.registry import parse_objective
from nbkit.models.model import Model
from nbkit.models.training.train import train
from nbkit.tuning.options import SearchOptions
from nbkit.tuning.trial import Point


class Refit:
    """Keeps a copy of the learner, the preparation, the metrics and the objects among `points`.

    The copy has its own copies of the user's functions, classes and their globals, so later edits miss it.
    """

    def __init__(
        self, data: pd.DataFrame, target: Hashable, options: SearchOptions, task: str, points: Sequence[Point]
    ) -> None:
        self.data, self.target, self._config = data, target, get_config()
        arguments = {
            "learner": options.learner,
            "task": task,
            "positive": options.positive,
            "prepare": options.prepare,
            "sample_weight": options.sample_weight,
        }
        arguments["metric"] = list(parse_objective(options.metric).metrics) or None
        values = (value for point in points for value in point.values())
        objects = {id(value): value for value in values if not isinstance(value, str | int | float | None)}
        self._originals = list(objects.values())  # Keeps their ids from being reused.
        self._arguments, self._copies = snapshot((arguments, objects))
        self._digest = self._code_digest()

    def __call__(self, point: Point) -> Model:
        # A module that the code imports as it runs, or an environment variable that it reads, has no copy.
        if self._digest and self._code_digest() != self._digest:
            raise SearchError(
                "Code that the learner uses has changed since the search, so its winner would not be the model "
                "that was scored. Run the search again."
            )
        params = {name: self._copies.get(id(value), value) for name, value in point.items()}
        with config_context(**self._config):
            model = train(self.data, self.target, params=params, **self._arguments)
        self._digest = self._code_digest()  # Fitting may itself change a global, such as a counter.
        return model

    def _code_digest(self) -> str | None:
        with suppress(Unfingerprintable):
            return Hasher().fingerprint(
                (self._arguments["learner"], self._arguments["prepare"], self._copies)
            )
        return None
