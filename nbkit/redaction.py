"""Takes passwords, keys and signatures out of whatever nbkit stores or shows."""

import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

HIDDEN = "***"
_MOST_SETTINGS = 1000  # A larger dict is data.
_MOST_ITEMS = 16
_LABEL = re.compile(r"[\w-]{1,100}")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET_WORDS = {"pwd", "pass", "key", "auth", "cookie", "sig", "signature"}
_SECRET_NAME = re.compile(
    r"(?i)secret|passw|passphrase|token$|credential|(api|access)[_-]?key|authorization|storage_options"
    r"|odbc_connect"  # A connection string, percent-encoded in a URL.
)
# A password may hold a slash, which a port's number never does.
_URL_LOGIN = r"(?<=://)(?:[^/\s:]*:(?!\d*[/\\])[^\s?]{0,200}|[^/\s]*)@"
# Database drivers also take a password that looks like a port and a path, or that holds spaces.
_DATABASE_LOGIN = (
    r"(?<=://)(?<!http://)(?<!https://)(?<!hdfs://)(?<!ftp://)(?<!ssh://)\w[^/\s:@]{0,64}:"
    r"(?:[^\s?]{1,200}|(?!\d+\s)(?:[^\s/@]{1,64} ){1,5}[^\s/@]{1,64})@"
)
# With no scheme, as for Oracle and MySQL, only a port or a bracket after the @ tells a login from a file's name.
_BARE_LOGIN = (
    r"(?<![\w/\\.-])\w{1,64}[:/](?![/\\])[^\s'\"]{1,200}@"
    r"(?=(?:tcp|unix)?\(|(?://)?(?:[A-Za-z][\w.-]{0,200}|\d+(?:\.\d+){3}):\d{2,5}\b)"
)
_LOGIN = re.compile(f"{_URL_LOGIN}|{_DATABASE_LOGIN}|{_BARE_LOGIN}")
_QUERY = re.compile(r"(?i)(https?://[^?\s]{0,2000})\?([^\s'\"]*)")
# After a slash, name=value is the folder of a partition, and so is data.
_NAME = re.compile(r"""(?<![\w/\\.])(?<!\w-)(\w[\w.-]{0,100})(["']?[ \t]*=[ \t]*|["']:[ \t]*|:[ \t]+)""")
_VALUE = re.compile(
    r"""\{(?:[^}]|\}\})*\}?|b?(?:'[^']*'?)+|b?(?:"[^"]*"?)+|(?:Bearer|Basic|Token) \S+"""
    r"|(?!\.(?:\s|$))(?:[^\s;&]|&(?![\w.-]{1,100}=))+"
)
_LINE_START = re.compile(r"(?m)^[ \t]*\Z")
_UP_TO_SEMICOLON = re.compile(r"""[^{'";\n][^;\n]*""")
_BEFORE_SETTING = re.compile(r"[^;\n]{1,200};\s*\w[\w ]{0,100}=")


@functools.lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    """Say whether an argument, a key or a setting called `name` is likely to hold a secret.

    >>> [is_secret_name(name) for name in ("db_pwd", "apiKey", "token", "passengers", "keyword")]
    [True, True, True, False, False]
    """
    return bool(_SECRET_NAME.search(name)) or not _SECRET_WORDS.isdisjoint(
        map(str.lower, _WORD.findall(name))
    )


def redacted(value: Any, name: object = "") -> Any:
    """Return `value`, which goes by `name`, without its secrets.

    Text loses its logins, the queries of its URLs, and the values of settings such as ``Pwd=…``. Text
    under a secret's name is hidden whole, also inside dicts, lists and tuples. Anything else stays as it is.

    >>> redacted("https://ann:hunter2@example.org/a.csv?signature=1"), redacted("Server=db;Pwd=hunter2;Port=1")
    ('https://example.org/a.csv', 'Server=db;Pwd=***;Port=1')
    >>> redacted({"user": "ann", "pass": "hunter2"})
    {'user': 'ann', 'pass': '***'}
    """
    is_secret = is_secret_name(str(name))
    if isinstance(value, dict):
        return {key: redacted(item, name if is_secret else key) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(redacted(item, name) for item in value)
    if is_secret and isinstance(value, str | bytes):
        return HIDDEN
    if not isinstance(value, str):
        return value
    text, pieces, done = _QUERY.sub(r"\1", _LOGIN.sub("", value)), [], 0
    for secret in _settings(text):
        pieces += [text[done : secret.start()], HIDDEN]
        done = secret.end()
    return "".join([*pieces, text[done:]])


def named_items(items: Sequence[Any]) -> list[tuple[str, Any]]:
    """Each item with the name that it goes by, if any: as a field, as the second of a pair, or after an option.

    >>> named_items(("Authorization", "x"))[-1], named_items(["psql", "--password", "x"])[-1]
    (('Authorization', 'x'), ('--password', 'x'))
    """
    texts = [item if isinstance(item, str) and _LABEL.fullmatch(item) else "" for item in items]
    # Two columns, as in ["key", "value"], are no pair, so that takes a name which leaves no doubt.
    names = [
        text * (text[:1] == "-" or (len(items) == 2 and bool(_SECRET_NAME.search(text)))) for text in texts
    ]
    return list(zip(getattr(items, "_fields", ["", *names]), items, strict=False))


def secrets_in(values: Mapping[Any, Any], depth: int = 3) -> Iterator[str]:
    """The secrets themselves among named values, so that they are known where they turn up without a name."""
    for name, value in itertools.islice(values.items(), _MOST_SETTINGS):
        if isinstance(value, Mapping) and depth:
            yield from secrets_in(value, depth - 1)
        items = value if isinstance(value, list | tuple) else [value]
        for own, text in named_items(items if len(items) <= _MOST_ITEMS else items[:_MOST_ITEMS]):
            if isinstance(text, list | tuple) and depth:
                yield from secrets_in({name: text}, depth - 1)
            elif isinstance(text, str) and (is_secret_name(str(name)) or is_secret_name(own)):
                yield text
            elif isinstance(text, str):
                text = text[:10_000]
                passwords = [re.sub("^[^:/]*.?", "", login[:-1]) for login in _LOGIN.findall(text)]
                yield from (*passwords, *map(unquote, passwords), *(url[1] for url in _QUERY.findall(text)))
                yield from (secret[0].strip("{}'\"") for secret in _settings(text))


def _settings(text: str) -> Iterator[re.Match[str]]:
    """The values of ``name=value``, ``'name': value`` and ``Name: value``, for the names of secrets."""
    done = 0
    for setting in _NAME.finditer(text):
        name, sign = setting.groups()
        # In "Unknown key: age", the colon is punctuation.
        is_prose = sign[0] == ":" and not _LINE_START.search(
            text, max(setting.start() - 40, 0), setting.start()
        )
        is_secret = _SECRET_NAME.search(name) if is_prose else is_secret_name(name)
        if is_secret and setting.start() >= done and not name.endswith("Error"):
            # In a connection string, a password may hold spaces.
            is_later = text[max(setting.start() - 100, 0) : setting.start()].rstrip().endswith(";")
            is_listed = "=" in sign and (is_later or _BEFORE_SETTING.match(text, setting.end()))
            whole = _UP_TO_SEMICOLON.match(text, setting.end()) if is_listed else None
            if secret := whole or _VALUE.match(text, setting.end()):
                done = secret.end()
                yield secret
