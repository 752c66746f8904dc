"""Recognising a title that says what an earlier one said."""

import re
import unicodedata

FILLER = re.compile(r"an?|the|of|in|on|for|at|by|is|are|be|and|our|its?|that|this|some|all|please")
DIRECTIONS = {"to": "to", "into": "to", "from": "from", "with": "with", "before": "before", "after": "after"}
SAME_VERB = {
    "fix": "repair resolve correct address solve",
    "add": "create implement introduce write",
    "remove": "delete drop",
    "update": "upgrade bump",
}


def _stem(term: str) -> str:
    if not term.isalpha() or len(term) <= 3:
        return term
    stem = re.sub(r"(?<=...)(ing|ed|es|e|(?<!s)s)$", "", re.sub(r"ies$", "y", term))
    return re.sub(r"([^aeiou])\1$", r"\1", stem)


_VERBS = {_stem(other): _stem(verb) for verb, others in SAME_VERB.items() for other in others.split()}


def title_key(title: str) -> str:
    """The same for titles that differ only in case, word order, word endings, filler or a synonym of the verb.

    Numbers and names count, and so does direction: "JSON to YAML" is not "YAML to JSON".
    """
    folded = unicodedata.normalize("NFKC", title).casefold()
    words = [term.rstrip(".-/") for term in re.findall(r"\w[\w./+#-]*", folded)]
    terms, direction = set(), ""
    for place, term in enumerate(words):
        if term in DIRECTIONS:
            direction = f"{DIRECTIONS[term]}:"
        elif not FILLER.fullmatch(term) or (len(term) == 1 and place == len(words) - 1):
            stem = _stem(term)
            terms.add(direction + _VERBS.get(stem, stem))
            direction = ""
    return " ".join(sorted(terms)) or folded
