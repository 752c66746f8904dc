"""Who may do what, and the named operations that agents act through."""
