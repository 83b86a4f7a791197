"""A schema's rules."""

from markupsafe import Markup

from nbkit.data.schema.checking import Schema
from nbkit.data.schema.rules import ColumnRule
from nbkit.errors import counted, listing
from nbkit.ui.html import card, soft, table

_SHOWN = 60


def html(schema: Schema) -> Markup:
    rules = list(schema.columns.items())
    rows = [
        (str(n), rule.kind, "allowed" if rule.gaps else "no", _allowed(rule)) for n, rule in rules[:_SHOWN]
    ]
    rest = soft(f"… and {len(rules) - _SHOWN:,} more in to_frame()" if len(rules) > _SHOWN else None)
    subtitle = f"{counted(len(rules), 'column')}, {'others allowed' if schema.extra else 'and no others'}"
    return card("Schema", table(["column", "kind", "gaps", "values"], rows), rest, subtitle=subtitle)


def _allowed(rule: ColumnRule) -> str:
    limits = [
        f"{word} {limit}" for word, limit in (("from", rule.min), ("up to", rule.max)) if limit is not None
    ]
    parts = [" ".join(limits), listing(rule.values or (), 5), "unique" * rule.unique]
    return "; ".join(part for part in parts if part)
