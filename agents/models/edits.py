"""Saving an edit without undoing what others changed after the row was read."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Self

from django.db import models, transaction

ABSENT = object()


class TracksEdits(models.Model):
    """A row that remembers the values with which it was read, and so knows which fields were edited."""

    _as_read: Mapping[str, Any] = {}

    class Meta:
        abstract = True

    def save(self, **options: Any) -> None:
        super().save(**options)
        self._as_read = self._copy_values()

    @classmethod
    def from_db(cls, *arguments: Any, **options: Any) -> Self:
        row = super().from_db(*arguments, **options)
        row._as_read = row._copy_values()
        return row

    def refresh_from_db(self, using: str | None = None, fields: Any = None, from_queryset: Any = None) -> None:
        super().refresh_from_db(using, fields, from_queryset)
        read = self._copy_values()
        names = read if fields is None else [getattr(self._meta.get_field(name), "attname", name) for name in fields]
        self._as_read = {**self._as_read, **{name: read[name] for name in names if name in read}}

    @transaction.atomic(savepoint=False)
    def catch_up(self) -> Self | None:
        """Take the stored value of all that was not edited. Returns the stored row, locked until the commit."""
        if self.pk is None:
            return None
        stored = type(self)._default_manager.select_for_update(no_key=True).get(pk=self.pk)
        for name, theirs in stored._copy_values().items():
            setattr(self, name, _merge(self._as_read.get(name, ABSENT), getattr(self, name), theirs))
        self._as_read = stored._as_read
        return stored

    def _copy_values(self) -> dict[str, Any]:
        columns = {field.attname for field in self._meta.concrete_fields}
        loaded = ((name, value) for name, value in vars(self).items() if name in columns)
        return {name: deepcopy(value) if isinstance(value, dict | list) else value for name, value in loaded}


def _merge(read: Any, ours: Any, theirs: Any) -> Any:
    """Objects are merged by entry, so that two secrets or permissions can be set at once."""
    if ours == read:
        return theirs
    if not all(isinstance(value, dict) for value in (read, ours, theirs)):
        return ours
    merged = {key: _merge(*(each.get(key, ABSENT) for each in (read, ours, theirs))) for key in ours | theirs}
    return {key: value for key, value in merged.items() if value is not ABSENT}
