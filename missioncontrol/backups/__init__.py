"""Backups of a data home: one zip file each. Imports no Django, so it also works when the instance cannot start."""
