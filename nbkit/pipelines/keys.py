"""The cache key of a call, and the named parts that it is made of."""

import random
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import numpy as np

from nbkit.fingerprints import Unfingerprintable, library_versions
from nbkit.fingerprints.bytecode import read_code
from nbkit.fingerprints.hasher import Hasher
from nbkit.fingerprints.libraries import is_library
from nbkit.pipelines.calls import Call, leaves, paths_in

_STREAMS = (np.random.Generator, np.random.RandomState, random.Random, Iterator)


class _StepHasher(Hasher):
    """Also keeps the random generators and iterators that it meets, and the names and values in the code."""

    def __init__(self) -> None:
        super().__init__()
        self.streams: list[object] = []
        self.named: list[object] = []
        self.identifiers: set[str] = set()

    def content(self, value: Any) -> object:
        if isinstance(value, _STREAMS):
            self.streams.append(value)
        if isinstance(value, FunctionType) and not is_library(value.__globals__.get("__name__")):
            self.named += sorted(read_code(value.__code__).texts)
            self.identifiers |= read_code(value.__code__).names
        return super().content(value)

    def note_variable(self, name: str, value: object) -> None:
        self.named.append(value)
        super().note_variable(name, value)


class Key:
    """Covers the code and all that it uses, the content of the arguments, and library versions.

    What the call reads from files and URLs is known only once it has run, so its cache entry lists that.

    Attributes
    ----------
    parts
        A digest under a phrase for each thing that the key covers, such as ``"the argument rounds"``.
    hasher
        Has the digests of the arguments at hand.
    """

    def __init__(self, call: Call) -> None:
        self._call = call
        self.hasher = hasher = _StepHasher()
        code = self._digest("its code", call.definition.function)
        arguments = {
            f"the argument {name}": self._digest(f"the argument {name}", value)
            for name, value in call.arguments.items()
        }
        versions = {**library_versions(), **library_versions(hasher.libraries)}
        self.parts = {**hasher.parts, **arguments, **{f"the version of {k}": v for k, v in versions.items()}}
        self.digest = hasher.fingerprint([call.definition.name, code, arguments, versions])
        self._stream_states = Hasher().fingerprint(hasher.streams)

    def has_used_streams(self) -> bool:
        """Say whether a generator or an iterator from outside has moved on. A reuse would not move it."""
        return Hasher().fingerprint(self.hasher.streams) != self._stream_states

    def named_paths(self) -> list[str]:
        """The texts and paths among the code's constants and globals."""
        return paths_in(self.hasher.named)

    def values_at_hand(self) -> Iterator[object]:
        """The texts and dicts that the call is given or names, among which the secret of a URL may be."""
        for value in [*self._call.arguments.values(), *self.hasher.named]:
            if isinstance(value, dict):
                yield from (item for item in (value, *value.values()) if isinstance(item, dict))
            yield from (leaf for leaf in leaves(value) if isinstance(leaf, str))

    def _digest(self, what: str, value: object) -> str:
        try:
            return self.hasher.fingerprint(value)
        except Unfingerprintable as error:
            raise Unfingerprintable(f"{what} has no fingerprint ({error})") from error
