"""How tasks are made, change state and are decided by the operator."""
