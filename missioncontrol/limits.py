"""Size limits, in characters unless named otherwise. Input past a limit is refused; an agent's output is cut."""

REQUEST_BYTES = 16 * 1024 * 1024
TITLE = 300
DESCRIPTION = 200_000
MESSAGE = 100_000
ARTIFACT_BYTES = 10 * 1024 * 1024
SECRET_BYTES = 100_000  # Linux starts no program that has a variable of 128 KiB.
TOOL_OUTPUT = 30_000
CHECK_OUTPUT = 200_000
TRANSCRIPT = 5_000_000


def cut(text: str, limit: int) -> str:
    """Keep the start and the end of a long text, and say how much is missing between them."""
    if len(text) <= limit:
        return text
    head = limit // 3
    return f"{text[:head]}\n[… {len(text) - limit:,} characters cut …]\n{text[head - limit :]}"
