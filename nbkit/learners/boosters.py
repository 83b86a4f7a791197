"""What the adapters of boosting libraries share."""

from collections.abc import Callable, Collection
from typing import Any

from nbkit.learners.contributions import Contributions
from nbkit.learners.sklearn.growth import GrowingLearner


class Booster(GrowingLearner):
    """A library's booster: by name, as the user's estimator, inside other estimators, and in files.

    Attributes
    ----------
    metric_names
        The metrics that the library lends to all learners, which `describe_metric` knows.
    """

    metric_names: Collection[str] = ()

    @staticmethod
    def describe_metric(name: str) -> dict[str, Any] | None:
        """The fields of the `Metric` called `name`, or ``None`` if the library lends no such metric."""
        return None

    @staticmethod
    def native_predict(model: Any) -> Callable[[Any], Any] | None:
        """What predicts frames and arrays, if `model` is a bare booster without a ``predict`` that does."""
        return None

    @staticmethod
    def native_contributions(model: Any, rows: Any) -> Contributions | None:
        """The exact contributions to the scores of `rows`, if `model` is one of the library's fitted objects."""
        return None

    @staticmethod
    def part_to_data(part: Any) -> tuple[str, dict[str, Any]] | None:
        """A name and plain data for one of the library's objects inside an estimator; else ``None``."""
        return None

    @staticmethod
    def part_from_data(name: str, data: dict[str, Any]) -> Any:
        """Undo `part_to_data`; ``None`` for another library's part."""
        return None

    def preparation(self, estimator: Any) -> dict[str, Any]:
        return {"impute": None, "scale": False, "encode": "native"}


def class_from(library: str, part: Any) -> str | None:
    """The name of the class of `part`, if `library` defines it. The library need not be loaded."""
    return type(part).__name__ if str(type(part).__module__).startswith(f"{library}.") else None
