"""The cache key of a call, and the named parts that it is made of."""

import os
import random
import re
import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import numpy as np

from nbkit.fingerprints import Unfingerprintable, library_versions
from nbkit.fingerprints.hasher import Hasher
from nbkit.fingerprints.libraries import is_library
from nbkit.pipelines.calls import Call, leaves, paths_in
from nbkit.pipelines.dependencies import absolute
from nbkit.pipelines.inspection import CodeFacts, is_memoized_reader

_STREAMS = (np.random.Generator, np.random.RandomState, random.Random, Iterator)


def transform_output() -> str | None:
    """What scikit-learn's transformers have been set to return, if not arrays."""
    output = sys.modules["sklearn"].get_config()["transform_output"] if "sklearn" in sys.modules else None
    return None if output == "default" else output


class _StepHasher(Hasher):
    """Also keeps the generators, iterators and memoized readers that it meets, and what the code shows."""

    def __init__(self) -> None:
        super().__init__()
        self.streams: list[object] = []
        self.memos: list[Any] = []
        self.code_facts = CodeFacts()

    def content(self, value: Any) -> object:
        if isinstance(value, _STREAMS):
            self.streams.append(value)
        if isinstance(value, FunctionType) and not is_library(value.__globals__.get("__name__")):
            self.code_facts.read(value)
        if is_memoized_reader(value):
            self.memos.append(value)
        return super().content(value)

    def note_variable(self, name: str, value: object) -> None:
        self.code_facts.values.append(value)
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
        settings = {what: self._digest(what, value) for what, value in self._settings()}
        versions = {**library_versions(), **library_versions(hasher.libraries)}
        self.parts = {**hasher.parts, **arguments, **settings}
        self.parts |= {f"the version of {name}": version for name, version in versions.items()}
        self.digest = hasher.fingerprint([call.definition.name, code, arguments, settings, versions])
        self._stream_states = ""

    def prepare_to_run(self) -> None:
        """Note the generators' states, and clear memoized readers so that the files they read are noticed."""
        self._stream_states = self._streams()
        for memo in self.hasher.memos:
            memo.cache_clear()

    def has_used_streams(self) -> bool:
        """Say whether a generator or an iterator from outside has moved on. A reuse would not move it."""
        return self._streams() != self._stream_states

    def named_paths(self) -> list[str]:
        """The texts and paths among the code's constants and globals."""
        return paths_in(self.hasher.code_facts.values)

    def presence(self) -> str:
        """A digest of which paths exist, among those that the call is given or may ask about."""
        texts, code_facts = self._call.paths, self.hasher.code_facts
        if code_facts.tests_existence:
            texts = [*texts, *self.named_paths()]
            texts += code_facts.joined(texts)
        return Hasher().fingerprint(sorted({text for text in texts if os.path.exists(absolute(text))}))  # noqa: PTH110

    def possible_secrets(self) -> Iterator[object]:
        """The texts and dicts that the call is given or names, among which the secret of a URL may be."""
        for value in [*self._call.arguments.values(), *self.hasher.code_facts.values]:
            if isinstance(value, dict):
                yield from (item for item in (value, *value.values()) if isinstance(item, dict))
            yield from (leaf for leaf in leaves(value) if isinstance(leaf, str))

    def _settings(self) -> Iterator[tuple[str, object]]:
        """Inputs that the code looks up by name: environment variables, and ``@name`` in `DataFrame.query`."""
        code_facts = self.hasher.code_facts
        if code_facts.identifiers & {"environ", "getenv"}:
            for name in sorted({*self._call.paths, *self.named_paths()} & set(os.environ)):
                yield f"the environment variable {name}", os.environ[name]
        if code_facts.querying:
            texts = " ".join([*self._call.paths, *self.named_paths()])
            for name in sorted(set(re.findall(r"@(\w+)", texts))):
                namespaces = [function.__globals__ for function in code_facts.querying]
                if values := [namespace[name] for namespace in namespaces if name in namespace]:
                    yield f"the value of {name}", values
        if output := transform_output():
            yield "scikit-learn's transform_output", output

    def _streams(self) -> str:
        """Digest the generators' states. NumPy's global one counts if it was seeded outside the step."""
        shared = np.random.mtrand.get_bit_generator()
        is_input = shared.seed_seq is None and "seed" not in self.hasher.code_facts.identifiers
        return Hasher().fingerprint([self.hasher.streams, shared.state if is_input else None])

    def _digest(self, what: str, value: object) -> str:
        try:
            return self.hasher.fingerprint(value)
        except Unfingerprintable as error:
            raise Unfingerprintable(f"{what} has no fingerprint ({error})") from error
