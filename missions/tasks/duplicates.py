"""Recognising a title that says what an earlier one said.

A false match refuses good work, while a miss only repeats some. So word order counts in every language, and is
relaxed only for the object of a well-known English verb, where its grammar is plain.
"""

import hashlib
import re
import unicodedata
from itertools import groupby, takewhile

SAME_VERB = {
    "fix": "fixes fixed fixing bugfix repair resolve solve correct",
    "add": "adds added adding create implement introduce write",
    "remove": "removes removed removing delete drop",
    "update": "updates updated updating upgrade bump",
    "improve": "improves improved improving enhance",
    "optimize": "optimise",
    "refactor": "refactoring restructure",
    "document": "documenting",
    "investigate": "investigating research",
}
VERBS = {form: verb for verb, forms in SAME_VERB.items() for form in (verb, *forms.split())}
SAME_NOUN = {"documentation": "doc", "configuration": "config", "repository": "repo", "issue": "bug", "problem": "bug"}
NO_PLURALS = {"news", "windows", "imaps", "ldaps", "rails", "canvas"}

FILLER = re.compile(r"an?|the|our|please")
FOREIGN_ARTICLES = re.compile(r"l[aeo]s?|el|il|de[mnr]|die|das|het|une?|eine?n?")
PLACES = re.compile(r"in|on|of|for|at")  # "A typo in the README" is "a README typo".
PLACE_AFTER = {"add": "to", "remove": "from"}
CLAUSES = re.compile(
    r"to|into|onto|from|with|without|by|as|than|instead|over|under|between|via|per|vs|when|where|while|if|unless|that"
    r"|which|so|because|before|after|until|and|or|but|not|no|is|are|non|only|except|\W+"
)
PUNCTUATION = "\"'`“”„‘’«»()[],:;!?¡¿…。、「」"  # noqa: RUF001
UNSPACED_SCRIPTS = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")


def title_key(title: str) -> str:
    """The same for titles that say the same. It is a digest, so that an index finds a twin among any number."""
    text = unicodedata.normalize("NFKC", title)
    words = _words(text)
    if UNSPACED_SCRIPTS.search(text):
        essence = re.sub("[。、「」,]", "", "".join(words))
    else:
        essence = " ".join(_reduce(_without_filler(words)))
    return hashlib.blake2s((essence or text).casefold().encode(), digest_size=16).hexdigest()


def _words(text: str) -> list[str]:
    """Symbols that are, or are part of, a name stay: `<=`, `C++`, `.env`, `--force`, `/users`."""
    words = []
    for chunk in text.replace("’", "'").split():  # noqa: RUF001
        if not any(map(str.isalnum, chunk)):
            words += [] if chunk in "-–—:?!." else [chunk]  # noqa: RUF001
            continue
        word = chunk.lstrip(PUNCTUATION.replace("!", "")).rstrip(PUNCTUATION + ".")
        word = re.sub(r"^#(?=\d)|^[lL]'|'s$", "", word)
        words += word.split("-") if re.fullmatch(r"[^\W\d]+(-[^\W\d]+)+", word) else [word]
    return words


def _without_filler(words: list[str]) -> list[str]:
    """Not the last word, nor one in capitals among others that are not: "plan A" and "the LA office" have none."""
    shouting = all(word == word.upper() for word in words)
    english = bool(words) and words[0].casefold() in VERBS
    kept = []
    for place, word in enumerate(words, 1):
        folded = word.casefold()
        filler = FILLER.fullmatch(folded) or (not english and FOREIGN_ARTICLES.fullmatch(folded))
        if not filler or place == len(words) or (word.isupper() and place > 1 and not shouting):
            kept.append(folded)
    return kept


def _reduce(words: list[str]) -> list[str]:
    if len(words) > 2 and words[0] not in VERBS and words[-1] == "fix":
        words = ["fix", *words[:-1]]
    if not words or words[0] not in VERBS:
        return list(map(_singular, words))
    verb = VERBS[words[0]]
    rest = ["in" if word == PLACE_AFTER.get(verb) and _is_place(word, words) else word for word in words[1:]]
    subject = list(takewhile(lambda word: not CLAUSES.fullmatch(word), rest))
    return [verb, *_reduce_object(subject, verb), *map(_singular, rest[len(subject) :])]


def _is_place(preposition: str, words: list[str]) -> bool:
    """In "add X to Y" it is, and in "add export from X to Y" it is not."""
    return [word for word in words if CLAUSES.fullmatch(word)] == [preposition]


def _reduce_object(words: list[str], verb: str) -> list[str]:
    """Turn "tests for the docs" into "doc test", which "docs for the tests" does not become."""
    nouns = [SAME_NOUN.get(noun, noun) for noun in map(_singular, words)]
    phrases = [
        list(group) for is_place, group in groupby(nouns, lambda noun: bool(PLACES.fullmatch(noun))) if not is_place
    ]
    if not phrases or PLACES.fullmatch(words[-1]) or len(phrases) > 2:
        return nouns
    nouns = [noun for phrase in reversed(phrases) for noun in phrase]
    if verb == "fix":  # What gets fixed is broken and a bug, whether or not the title says so.
        nouns = [
            noun for noun, after in zip(nouns, [*nouns[1:], "0"], strict=True) if not _implied(noun, after)
        ] or nouns
    return nouns


def _implied(noun: str, following: str) -> bool:
    return noun == "broken" or (noun == "bug" and following.isdigit())


def _singular(word: str) -> str:
    if word in NO_PLURALS or not re.fullmatch(r"(?=.*[aeiouy])[a-z]{4,}", word):
        return word
    # "Cache" and "caches" both lose their ending, as nothing tells the latter from "branches".
    return re.sub(r"(?<=..)(ies?)$", "y", re.sub(r"(?<=ch|sh|ss)es?$|(?<=x)es$|(?<![su])s$", "", word))
