"""Following conversations as they happen."""
