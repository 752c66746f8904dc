"""Talking to GitHub. Nothing here knows about tasks."""
