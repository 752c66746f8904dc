"""The stages that carry a task from the queue to the branch."""
