"""One use of one agent, from its claim on capacity to its end."""
