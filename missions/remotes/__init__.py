"""Landing other than straight on the main branch: task branches, pull requests and integration branches."""
