"""Reads compiled code: what it does, whatever its comments and lines, and which names it reaches for."""

import bisect
import dis
import functools
import hashlib
import inspect
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, NamedTuple

# These vary with line breaks, and with whether a module was imported in the same cell or file.
_PADDING = {"NOP", "EXTENDED_ARG", "PUSH_NULL", "RESUME", "NOT_TAKEN"}
_PAIRS = {
    "LOAD_FAST_LOAD_FAST": ("LOAD_FAST", "LOAD_FAST"),
    "STORE_FAST_LOAD_FAST": ("STORE_FAST", "LOAD_FAST"),
    "STORE_FAST_STORE_FAST": ("STORE_FAST", "STORE_FAST"),
}
_GLOBAL_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_NAMED = {*dis.hasconst, *dis.hasname, *dis.haslocal, *dis.hasfree}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_FLAGS = (
    inspect.CO_VARARGS
    | inspect.CO_VARKEYWORDS
    | inspect.CO_GENERATOR
    | inspect.CO_COROUTINE
    | inspect.CO_ASYNC_GENERATOR
)


class Import(NamedTuple):
    """An import statement inside a function."""

    module: str
    level: int
    names: tuple[str, ...]


class Operation(NamedTuple):
    """An instruction, spelt alike in every version of Python."""

    name: str
    argument: Any
    offset: int
    jumps: bool = False


@dataclass
class Reading:
    """What a code object and the code nested in it do and use."""

    digest: str = ""
    global_paths: set[tuple[str, ...]] = field(default_factory=set)  # ``a.b.c`` is ("a", "b", "c").
    imports: set[Import] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)


@functools.lru_cache(maxsize=4096)
def read_code(code: CodeType) -> Reading:
    """Read `code`. The result is shared: do not change it."""
    operations = operations_of(code)
    reading = Reading(digest=_digest(code, operations), names=set(code.co_names))
    for position, (name, argument, *_) in enumerate(operations):
        if name in _GLOBAL_LOADS:
            reading.global_paths.add((argument, *_attributes_after(operations, position)))
        elif name == "IMPORT_NAME":
            level, names = (operation.argument for operation in operations[position - 2 : position])
            reading.imports.add(Import(argument, level, names or ()))
        elif name == "LOAD_CONST":
            _note_constant(reading, argument)
    return reading


def _note_constant(reading: Reading, constant: object) -> None:
    if isinstance(constant, str):
        reading.texts.add(constant)
    elif isinstance(constant, tuple | frozenset):
        for item in constant:
            _note_constant(reading, item)
    elif isinstance(constant, CodeType):
        inner = read_code(constant)
        reading.global_paths |= inner.global_paths
        reading.imports |= inner.imports
        reading.names |= inner.names
        reading.texts |= inner.texts


def operations_of(code: CodeType) -> list[Operation]:
    """The instructions of `code`, without those that only pad it."""
    operations: list[Operation] = []
    for instruction in dis.get_instructions(code):
        name, value, offset = instruction.opname, instruction.argval, instruction.offset
        if name in _PAIRS:
            operations += [Operation(*half, offset) for half in zip(_PAIRS[name], value, strict=True)]
        elif name == "STORE_NAME" and value in ("__firstlineno__", "__doc__"):
            operations.pop()
        elif name == "KW_NAMES":  # Python 3.11 does not look this constant up.
            operations.append(Operation(name, code.co_consts[instruction.arg or 0], offset))
        elif instruction.opcode in _JUMPS:
            operations.append(Operation(name, value, offset, jumps=True))
        elif name not in _PADDING:
            argument = value if instruction.opcode in _NAMED else instruction.arg
            operations.append(Operation("LOAD_ATTR" if name == "LOAD_METHOD" else name, argument, offset))
    return operations


def _attributes_after(operations: list[Operation], position: int) -> list[str]:
    attributes = []
    while operations[position := position + 1].name == "LOAD_ATTR":
        attributes.append(operations[position].argument)
    return attributes


def _digest(code: CodeType, operations: list[Operation]) -> str:
    place = functools.partial(bisect.bisect_left, [operation.offset for operation in operations])
    body = [(name, place(value) if jumps else _spelling(value)) for name, value, _, jumps in operations]
    handlers = [
        (place(entry.start), place(entry.end), place(entry.target), entry.depth)
        for entry in dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    ]
    counts = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags & _FLAGS)
    return hashlib.sha256(ascii((counts, code.co_varnames, body, handlers)).encode()).hexdigest()


def _spelling(constant: object) -> object:
    if isinstance(constant, CodeType):
        return ["code", constant.co_name, read_code(constant).digest]
    if isinstance(constant, frozenset):
        return ["set", *sorted(ascii(_spelling(item)) for item in constant)]
    if isinstance(constant, tuple):
        return tuple(_spelling(item) for item in constant)
    return constant
