"""From a raw table to a tuned, explained, stored model, inside a notebook.

Public names are imported on first use: ``import nbkit`` is instant, and an engine loads only what it needs.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_NAMES_BY_MODULE = {
    "errors": ["NbkitError", "NbkitWarning"],
    "data.loading": ["load"],
    "data.examples": ["example"],
    "data.profile.profiling": ["Profile", "profile"],
    "data.schema.checking": ["Schema", "SchemaError", "check"],
    "data.splitting.split": ["split"],
    "preparation.preparer": ["Preparer"],
    "preparation.cleaning": ["clean"],
    "preparation.batching": ["batches"],
    "models.training.train": ["train"],
    "models.model": ["Model"],
    "models.effects": ["Effect"],
    "metrics.registry": ["metric"],
    "models.evaluation.evaluation": ["Evaluation"],
    "models.drift": ["Drift"],
    "models.comparison": ["compare"],
    "models.loading": ["load_model"],
    "explainers.explainer": ["Explainer", "explain"],
    "explainers.explanation": ["Explanation"],
    "backends.cluster": ["Cluster"],
    "backends.sessions": ["stop_shared_engines"],
    "tuning.stopping.median": ["MedianStopping"],
    "tuning.search": ["search", "start_search"],
    "tuning.sklearn.grid_search": ["GridSearchCV"],
    "tuning.experiments.experiment": ["experiment"],
    "tuning.experiments.result": ["ExperimentResult"],
    "tuning.run": ["SearchRun"],
    "tuning.result": ["SearchResult"],
    "tuning.loading": ["load_search"],
    "store.workspace": ["Workspace"],
    "pipelines.steps": ["pipeline", "step"],
    "pipelines.logs": ["log"],
    "ui.report.page": ["report"],
    "ui.widgets.workbench": ["Workbench", "workbench"],
    "ui.widgets.panels.data": ["DataPanel"],
    "ui.widgets.panels.prepare": ["PreparePanel"],
    "ui.widgets.panels.cluster": ["ClusterPanel"],
    "ui.widgets.panels.search": ["SearchPanel"],
    "ui.widgets.panels.model": ["ModelPanel"],
    "ui.widgets.panels.explain": ["ExplainPanel"],
    "ui.widgets.panels.predict": ["PredictPanel"],
}
_MODULE_BY_NAME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'nbkit' has no attribute {name!r}", name=name)
    return getattr(import_module(f"nbkit.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
