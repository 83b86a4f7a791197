"""Fitted estimators as archive members: skops where a fixed allow-list suffices, and otherwise dill."""

import hashlib
import json
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from nbkit.errors import InputError, listing
from nbkit.learners.sklearn import private
from nbkit.models.files.archives import unzipped, zipped
from nbkit.models.files.portable import with_portable_parts, with_rebuilt_parts


class UntrustedError(InputError):
    """A model file that can be opened only by running code in it."""


def estimator_member(stem: str, estimator: Any, with_code: list[Any] | None = None) -> dict[str, bytes]:
    """The member ``<stem>.skops``; or ``<stem>.dill`` if that would not load back without trust.

    The objects that dill stores, among them the globals that functions use, are added to `with_code`.
    """
    from skops.io import dumps

    estimator = private.without_indexes(estimator)
    try:
        content = _without_addresses(dumps(with_portable_parts(private.with_packed_names(estimator))))
        _from_skops(content)
    except Exception:  # skops has no one error for an object that it cannot take.
        from nbkit.models.files.dill_members import dilled

        content, met = dilled(estimator)
        if with_code is not None:
            with_code += met
        return {f"{stem}.dill": content}
    return {f"{stem}.skops": content}


def read_estimator(
    members: dict[str, bytes], stem: str, trusted: bool, open_model: Callable[..., Any]
) -> Any:
    """Undo `estimator_member`. ``open_model(members)`` rebuilds any nbkit model inside it."""
    if f"{stem}.dill" not in members:
        estimator = _from_skops(members[f"{stem}.skops"], trusted)
    elif trusted:
        from nbkit.models.files.dill_members import undilled

        estimator = undilled(members[f"{stem}.dill"], open_model)
    else:
        raise UntrustedError(f"its {stem} is stored as Python code")
    private.bring_up_to_date(estimator)
    private.unpack_names(estimator)
    private.rebuild_indexes(estimator)
    return estimator


def _from_skops(content: bytes, trusted: bool = False) -> Any:
    from skops.io import get_untrusted_types, loads

    types = get_untrusted_types(data=content)
    if (others := sorted(set(types).difference(private.DATA_CLASSES))) and not trusted:
        raise UntrustedError(f"it uses {listing(others)}")
    estimator = with_rebuilt_parts(loads(content, trusted=types))
    private.check_trees(estimator)
    return estimator


def _without_addresses(content: bytes) -> bytes:
    """skops names objects and files by their addresses in memory. Drop the first, and name files by content."""
    members, files = unzipped(content), {}

    def rename(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(node.get("__loader__"), str):
            node.pop("__id__", None)
            if module := private.MODULE_NAMES.get(node.get("__module__", "")):
                node["__module__"] = module
            if isinstance(node.get("file"), str):
                held = members[node["file"]]
                node["file"] = hashlib.sha256(held).hexdigest()[:32] + PurePath(node["file"]).suffix
                files[node["file"]] = held
        return node

    schema = json.loads(members["schema.json"], object_hook=rename)
    return zipped({"schema.json": json.dumps(schema).encode(), **files}, packed=False)
