"""The names under which stored files and digests know nbkit's own classes and functions.

Version ids, journal keys and checkpoint keys hash these names, and dill members spell them out. So whatever
users can reach keeps the name that it was released with: when it moves, add the move here.
"""

# A module's or an object's stored name, and where it is now.
_MOVES = {
    "backends.choice": "backends.sessions",
    "data.distributions": "data.columns.distributions",
    **{f"data.{name}": f"data.profile.{name}" for name in ("flags", "profiling", "statistics")},
    "data.rules": "data.schema.rules",
    "data.rules.Rule": "data.schema.rules.ColumnRule",
    "data.schema": "data.schema.checking",
    "data.splits": "data.splitting.split",
    **{
        f"explainers.{name}": f"explainers.lime.{name}"
        for name in ("fast_engine", "neighbourhood", "rarity", "surrogate")
    },
    "models.bayes": "learners.bayes",
    "models.evaluation": "models.evaluation.evaluation",
    "models.formulas": "metrics.formulas",
    "models.library_metrics": "metrics.library",
    "models.library_metrics.xgboost_score": "learners.xgboost.metrics.xgboost_score",
    "models.metrics": "metrics.registry",
    "models.persistence": "models.loading",
    "models.problem": "learners.problem",
    "models.training": "models.training.train",
    "models.user_metrics": "metrics.user",
    "preparation.categories.CategorySteps": "preparation.encoders.categories.CategoryEncoder",
    "preparation.numbers": "preparation.encoders.numbers",
    "tuning.drop_in": "tuning.sklearn.grid_search",
    "tuning.experiment_result": "tuning.experiments.result",
    "tuning.experiments": "tuning.experiments.experiment",
    "tuning.guards": "tuning.stopping.guards",
    "tuning.judging.Terms": "tuning.stopping.rule.Criteria",
    "tuning.plan.Options": "tuning.options.SearchOptions",
    "tuning.plan.Refit": "tuning.refit.Refit",
    "tuning.searching": "tuning.search",
    "tuning.stopping": "tuning.stopping.median",
    "ui.widgets.cluster": "ui.widgets.panels.cluster",
    "ui.widgets.data": "ui.widgets.panels.data",
    "ui.widgets.explain": "ui.widgets.panels.explain",
    "ui.widgets.model": "ui.widgets.panels.model",
    "ui.widgets.prepare": "ui.widgets.panels.prepare",
    "ui.widgets.search": "ui.widgets.panels.search",
}
_CURRENT = {f"nbkit.{old}": f"nbkit.{new}" for old, new in _MOVES.items()}
_STORED = {new: old for old, new in _CURRENT.items()}


def stored_name(module: str, name: str) -> tuple[str, str]:
    """Return the module and the name that stand for an object in digests."""
    return _translated(module, name, _STORED)


def current_name(module: str, name: str) -> tuple[str, str]:
    """Return where to find the object that a stored file names."""
    return _translated(module, name, _CURRENT)


def _translated(module: str, name: str, moves: dict[str, str]) -> tuple[str, str]:
    if moved := moves.get(f"{module}.{name}"):
        module, _, name = moved.rpartition(".")
        return module, name
    return moves.get(module, module), name
