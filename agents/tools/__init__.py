"""The tools that agents work with."""

from agents.tools.editing import writing_tools
from agents.tools.files import Files, WorktreeFiles
from agents.tools.reading import reading_tools
from agents.tools.shell import shell_tool
from agents.tools.tool import Tool, Toolbox

__all__ = ["Files", "Tool", "Toolbox", "WorktreeFiles", "reading_tools", "shell_tool", "writing_tools"]
