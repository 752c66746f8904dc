"""Runs untrusted commands so that they see their worktree and the toolchains, and die with the run."""

from agents.sandbox.backends import SandboxUnavailable, backend_name
from agents.sandbox.capture import Result
from agents.sandbox.process import Process
from agents.sandbox.sandbox import Sandbox

__all__ = ["Process", "Result", "Sandbox", "SandboxUnavailable", "backend_name"]
