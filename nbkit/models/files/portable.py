"""Plain data in place of those parts of an estimator whose own pickled form changes between releases."""

import copy
import json
from collections.abc import Callable
from typing import Any

from nbkit.errors import FormatError
from nbkit.learners.inspection import parts
from nbkit.learners.registry import LIBRARIES
from nbkit.learners.sklearn import private
from nbkit.preparation.preparer import Preparer

KIND = "stands for"


def to_portable(part: Any) -> dict[str, Any] | None:
    """The data for a preparer, a decision tree, a check of arrays, or a booster's own object; else ``None``."""
    if type(part) is Preparer:
        return {KIND: "preparer", **_preparer_data(part)}
    if tree := private.tree_to_data(part):
        return {KIND: "tree", **tree}
    if check := private.array_check_to_data(part):
        return {KIND: "array check", **check}
    found = next(filter(None, (each.part_to_data(part) for each in LIBRARIES)), None)
    return found and {KIND: found[0], **found[1]}


def from_portable(data: dict[str, Any]) -> Any:
    """Undo `to_portable`, with the libraries that are installed now."""
    own = {
        "preparer": _preparer,
        "tree": private.tree_from_data,
        "array check": private.array_check_from_data,
    }
    if data[KIND] in own:
        return own[data[KIND]](data)
    for each in LIBRARIES:
        if (part := each.part_from_data(data[KIND], data)) is not None:
            return part
    raise FormatError("it names an unknown kind of part")


def with_portable_parts(whole: Any) -> Any:
    """`whole`, or a copy of it in which data stands for each such part, at any depth."""

    def portable(part: Any) -> Any:
        return with_portable_parts(data) if (data := to_portable(part)) else private.plain_remainder(part)

    return _swapped(whole, portable)


def with_plain_lists(whole: Any) -> Any:
    """`whole`, or a copy of it that has plain lists wherever its file would give them back."""
    return _swapped(whole, private.plain_remainder)


def with_rebuilt_parts(whole: Any) -> Any:
    """Undo `with_portable_parts`."""

    def rebuilt(part: Any) -> Any:
        if type(part) is dict and KIND in part:
            return from_portable({key: with_rebuilt_parts(value) for key, value in part.items()})
        return None

    return _swapped(whole, rebuilt)


def _swapped(whole: Any, swap: Callable[[Any], Any]) -> Any:
    swaps = {id(part): new for part in parts(whole) if (new := swap(part)) is not None}
    return copy.deepcopy(whole, swaps) if swaps else whole


def _preparer_data(preparer: Preparer) -> dict[str, Any]:
    output = {"output": private.output_setting(preparer)}
    if not hasattr(preparer, "plan_"):
        return output | {"params": preparer.get_params(deep=False)}
    return output | {"state": json.dumps(preparer.to_state()), "imputer": preparer.imputer_}


def _preparer(data: dict[str, Any]) -> Preparer:
    if "params" in data:
        preparer = Preparer(**data["params"])
    else:
        preparer = Preparer.from_state(json.loads(data["state"]), data["imputer"])
    preparer.set_output(transform=data["output"])
    return preparer
