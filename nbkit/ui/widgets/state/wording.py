"""Rewords the library's advice for a panel, whose user has controls and no Python arguments."""

import re

_LOAD_OPTION = "names|na_values|dtypes|drop|sep|header|decimal|dayfirst|encoding|sheet|storage_options"
_VALUE = r"(?:\{[^{}]*\}|(?P<quote>'|&#39;).*?(?P=quote)|\w*)"
_ADVICE = [
    (r"pass time=False(?: to split)?", "set “Time column” to (none)"),
    (r"pass groups=False(?: to split)?", "set “Group column” to (none)"),
    (r"Keep the column, or pass (time|groups)=", "Do not drop that column"),
    (r"groups cannot be the target", "“Group column” cannot be the target"),
    (r"Pass finer groups, or False", "Choose another “Group column”, or (none)"),
    (r"which split, train and search keep together", "which are held out together"),
    (r"by which split, train and search hold out", "by which they are held out"),
    (r"which load\(na_values=…\) reads", "which na_values=… in “Options” reads"),
    (r"convert it with pandas\.to_datetime", "choose another “Time column”"),
    (r"Lower test_size, or split without a target", "Lower “Held out”"),
    (r"test_size=\S+ holds out", "“Held out” takes"),
    (r"pass task='(\w+)'", r"set “Task” to \1"),
    (r"task='(\w+)' is for \1, but", r"“Task” is \1, but"),
    (r"set task=", "change “Task”"),
    (r"(?:pick one class|train) with positive=", "choose a “Positive class”"),
    (r"for all, pass cv=", "for all, choose a number of “Folds”"),
    (r"Pass one of them as metric=", "Choose one of them as “Metric”"),
    (r"pass n_estimators='auto'", "type n_estimators = auto"),
    (r"Pass MedianStopping\(min_steps=(\d+)\)", r"Set “Judge from step” to \1"),
    (r"In place of budget=\S+, trials=\d+ repeats", "The shown code repeats"),
    (r"A larger budget", "A larger “Time budget”"),
    (r"Run the search again to go on", "Press Resume to go on"),
    (r"Raise timeout= if they are busy\.[^<]*", "Try fewer “Engines”."),
    (r"Ask for fewer engines, or pass mpi_args=.*?\]", "Ask for fewer “Engines”"),
    (r" To use one, name it in Preparer\(keep=\[\.\.\.\]\)\.", ""),
    (r" To use them as numbers, pass prepare=\{\}\.", ""),
    (r"Drop it if it is one; otherwise name it in Preparer\(keep=\[\.\.\.\]\)", "If it is one, drop it"),
    (r", or name columns to use in Preparer\(keep=\.\.\.\)", ", or drop fewer columns"),
    (r" The scores here are from before that; evaluate gives new ones\.", ""),  # A panel shows the new ones.
    (
        r"With costs=\{.*?\} one answer is never worse than the other[^<]*",
        "“Cost of a miss” and “Cost of a false alarm” must both be more than 0.",
    ),
    (r"pass include_rows=True", "tick “Allow training rows”"),
    (
        r"\w+ needs rows with the target that the model was not trained on: pass them as data=[^<]*",
        "That needs out-of-fold rows, which only a model that comes straight from a search has.",
    ),
    (r"pass method=(?:\"|&#34;)shapley(?:\"|&#34;)", "set “Explain with” to contributions"),
    (r" To see which words matter, use nk\.explain\(.*?\.words\(\)\.", " “One row” names its words."),
    (r"Pass lazy=True to work on it in parts", "Load a sample of it"),
    (r"(?<=more)(?: in|: see) (?:to_frame|summary)\(\)", ""),
    (rf"\b([Pp])ass (?:a |its |another )?((?:{_LOAD_OPTION})={_VALUE})", r"\1ut \2 in “Options”"),
    (rf"\b([Pp])ass (it|them|credentials) in ((?:{_LOAD_OPTION})=)", r"\1ut \2 in “Options” as \3"),
]
_PATTERNS = [(re.compile(pattern), words) for pattern, words in _ADVICE]


def for_panel(text: str) -> str:
    """Name controls in place of arguments, in a message or in a result's HTML.

    >>> for_panel("The rows have fewer than two times, so none is later. Name another, or pass time=False.")
    'The rows have fewer than two times, so none is later. Name another, or set “Time column” to (none).'
    >>> for_panel("If line 1 is data, pass header=False.")
    'If line 1 is data, put header=False in “Options”.'
    """
    text = str(text)
    for pattern, words in _PATTERNS:
        text = pattern.sub(words, text)
    return text
