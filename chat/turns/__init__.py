"""A session answers its deliveries, one turn at a time."""
