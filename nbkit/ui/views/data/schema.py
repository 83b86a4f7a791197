"""A schema's rules."""

from markupsafe import Markup

from nbkit.data.schema.checking import Schema
from nbkit.data.schema.rules import ColumnRule
from nbkit.errors import counted, listing
from nbkit.ui.html import and_more, card, table

_SHOWN = 60


def html(schema: Schema) -> Markup:
    rules = schema.columns
    shown = list(rules.items())[:_SHOWN]
    rows = [(str(name), rule.kind, "allowed" if rule.gaps else "no", _allowed(rule)) for name, rule in shown]
    rest = and_more(len(rules) - _SHOWN, " in to_frame()")
    subtitle = f"{counted(len(rules), 'column')}, {'others allowed' if schema.extra else 'and no others'}"
    return card("Schema", table(["column", "kind", "gaps", "values"], rows), rest, subtitle=subtitle)


def _allowed(rule: ColumnRule) -> str:
    ends = {"from": rule.min, "up to": rule.max}
    limits = [f"{word} {limit}" for word, limit in ends.items() if limit is not None]
    parts = [" ".join(limits), listing(rule.values or (), 5), "unique" * rule.unique]
    return "; ".join(part for part in parts if part)
