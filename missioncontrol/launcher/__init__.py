"""Starts, watches and stops the processes of one instance. Sets up no Django."""
