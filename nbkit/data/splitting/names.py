"""What a column's name says about whether rows depend on each other."""

import re
from collections.abc import Hashable

from nbkit.data.columns.kinds import name_words

_ATTRIBUTE_DATE = re.compile(
    r"birth|\b(dob|born|bday|since|built|founded|expir\w*|opened)\b|sign(ed)? ?up|\bjoin|\bhir(e|ing)|regist|enrol"
)
_EVENT_DATE = re.compile(
    r"(date ?time|date|time|day|week|month|period|when|ts|dt|ds|dte ?day|index)( (utc|local|key|id))?"
    r"|.*(time ?stamp|order|sale|transaction|purchase|invoice|event|visit|observ|measur|record|report|snapshot"
    r"|reading|trad(e|ing)|pickup|booking|admi(t|ssion)|claim|posted|logged|created|as of|week end).*"
)
_EPOCH = re.compile(r"(.* )?(time ?stamp|epoch|unix ?time)( \w+)?")
_ENTITY = (
    r"(patient|subject|participant|person|user|customer|client|member|account|student|speaker|household)"
)
_ID = r"(id|uid|uuid|guid|#|no|nr|num|number|key)"
_ID_NAME = re.compile(
    rf"(.* )?(id|uid|uuid|guid)|id .*|.* {_ID}|{_ENTITY}({_ID}| code)|(sub|subj|cust|pat|p)id"
    r"|patient|subject|participant"
)
# One of these is in every such name. Looking for them spares a wide table's other names the patterns.
_EPOCH_PART = re.compile("stamp|epoch|unix")
_ID_PART = re.compile("id|#|no|nr|num|key|code|patient|subject|participant")
_CATEGORY = re.compile(
    r"\b(category|type|class|status|plan|tier|level|group|segment|region|country|state|zone|channel|gender"
    r"|currency|language|day|week|month|year|quarter|hour|visit|page|line|room|floor|version)\b"
)


def is_attribute_date(name: Hashable) -> bool:
    """Whether it names a fact about a person or a thing, such as a birth date, and not a row's own time."""
    return bool(_ATTRIBUTE_DATE.search(name_words(name)))


def is_event_date(name: Hashable) -> bool:
    """Whether it names the time at which a row was recorded."""
    return bool(_EVENT_DATE.fullmatch(name_words(name)))


def is_epoch(name: Hashable) -> bool:
    """Whether numbers under this name count time."""
    return bool(_EPOCH_PART.search(str(name).lower()) and _EPOCH.fullmatch(name_words(name)))


def fewest_groups(name: Hashable) -> int | None:
    """How many values a column of this name needs to count as groups and not as categories; None if no id."""
    if not _ID_PART.search(str(name).lower()) or not _ID_NAME.fullmatch(words := name_words(name)):
        return None
    if re.search(_ENTITY, words) and not re.fullmatch(_ENTITY, words) and not _CATEGORY.search(words):
        return 6
    return None if _CATEGORY.search(words) and not words.startswith(("visit id", "group id")) else 20
