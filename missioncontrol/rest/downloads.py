import os
from collections.abc import AsyncIterator
from typing import IO

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

CHUNK_BYTES = 256 * 1024


def send_file(file: IO[bytes], name: str) -> StreamingHttpResponse:
    """Send a file and close it. Under ASGI, Django's own FileResponse would first read all of it into memory."""

    async def read_chunks() -> AsyncIterator[bytes]:
        with file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    headers = {
        "Content-Disposition": content_disposition_header(True, name),
        "Content-Length": os.fstat(file.fileno()).st_size,
    }
    return StreamingHttpResponse(read_chunks(), content_type="application/octet-stream", headers=headers)
