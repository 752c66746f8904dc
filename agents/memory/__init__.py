"""What the team remembers: notes in PostgreSQL, mirrored to and from a folder of Markdown files."""

from agents.memory.notes import find_note, link_to, write_note

__all__ = ["find_note", "link_to", "write_note"]
