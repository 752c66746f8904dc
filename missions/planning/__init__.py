"""Missions from proposal to history, and the think cycles and routines that start work."""
