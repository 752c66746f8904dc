"""Which memories go into a prompt."""

import math
from collections import Counter
from collections.abc import Iterable

from django.db import connection

from agents.memory.vault import MemorySettings
from agents.models import Agent, Memory, Project
from agents.models.memory import WORDS_SQL
from missioncontrol.wording import word

TOPIC_CHARACTERS = 4000
TOPIC_WORDS = 24
COMMON = 25  # A word in this many notes says little, so its other notes are not looked for.
CANDIDATES = 50
NOTE_CHARACTERS = 1000
NEWEST = 10
BULLET = len("- \n")

VISIBLE = """
    NOT forgotten AND body <> ''
    AND (agent_name = '' OR agent_id = %(agent)s) AND (project_name = '' OR project_id = %(project)s)
"""
# Ranking every note that has any of the words would take time in proportion to the vault.
NOTES_BY_WORD = f"""
    SELECT lexeme, ARRAY(
        SELECT id FROM agents_memory
        WHERE words @@ array_to_tsvector(ARRAY[lexeme])::text::tsquery AND {VISIBLE} LIMIT {COMMON}
    )
    FROM (
        SELECT lexeme FROM unnest({WORDS_SQL % {"expressions": "%(topic)s"}}) ORDER BY positions[1] LIMIT {TOPIC_WORDS}
    ) AS topic
"""
NOTES = f"""
    SELECT id, kind, title, left(body, {NOTE_CHARACTERS + 1}) AS body, author, fingerprint,
        length(words) AS size,
        ARRAY(SELECT unnest(tsvector_to_array(words)) INTERSECT SELECT unnest(%(words)s::text[])) AS shared
    FROM agents_memory WHERE id = ANY(%(ids)s::bigint[] || ARRAY(
        (SELECT id FROM agents_memory WHERE {VISIBLE} AND kind <> 'mission' ORDER BY created_at DESC LIMIT {NEWEST})
        UNION ALL
        (SELECT id FROM agents_memory WHERE {VISIBLE} AND kind = 'preference'
            ORDER BY author <> '', created_at DESC LIMIT {CANDIDATES})
    ))
    ORDER BY created_at DESC, id DESC
"""


def recall(agent: Agent, project: Project | None, topic: str) -> list[str]:
    """Lines for a prompt: preferences in up to a third of the room, then the most relevant notes, then the newest."""
    room = MemorySettings.current().max_prompt_characters
    scope = {"agent": agent.pk, "project": project.pk if project else 0}
    with connection.cursor() as cursor:
        cursor.execute(NOTES_BY_WORD, scope | {"topic": topic[:TOPIC_CHARACTERS].replace("\0", "")})
        found: dict[str, list[int]] = dict(cursor.fetchall())
    weights = {lexeme: math.log(1 + COMMON / len(ids)) ** 2 for lexeme, ids in found.items() if ids}
    hits: Counter[int] = Counter()
    for lexeme, weight in weights.items():
        hits.update(dict.fromkeys(found[lexeme], round(weight * 100)))
    ids = [pk for pk, _ in hits.most_common(CANDIDATES)]
    notes = list(Memory.objects.raw(NOTES, scope | {"ids": ids, "words": list(weights)}))

    def relevance(note: Memory) -> float:
        """As in BM25, a long note is expected to have more of the words."""
        return sum(weights[lexeme] for lexeme in vars(note)["shared"]) / (1 + vars(note)["size"] / 100)

    ranked = sorted(notes, key=relevance, reverse=True)
    preferences = sorted((note for note in ranked if note.kind == Memory.Kind.PREFERENCE), key=lambda n: bool(n.author))
    lines: dict[str, str] = {}
    _fill(lines, preferences, room // 3)
    _fill(lines, ranked, room)
    return list(lines.values())


def _fill(lines: dict[str, str], notes: Iterable[Memory], room: int) -> None:
    """`lines` is by fingerprint, since copies of a note can be made by hand."""
    room -= sum(len(line) + BULLET for line in lines.values())
    for note in notes:
        if note.fingerprint in lines or len(note.body) > room:
            continue
        if len(line := _describe(note)) + BULLET <= room:
            lines[note.fingerprint] = line
            room -= len(line) + BULLET


def _describe(note: Memory) -> str:
    """On one line, so that a note cannot pass for another section of the prompt."""
    body = note.body if len(note.body) <= NOTE_CHARACTERS else f"{note.body[: NOTE_CHARACTERS - 1]}…"
    titled = not "".join(filter(str.isalnum, body[:500])).startswith("".join(filter(str.isalnum, note.title)))
    return " ".join(word("agents/memory.txt", note=note, body=body, titled=titled).split())
