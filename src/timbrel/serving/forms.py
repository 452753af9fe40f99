"""The recordings in a request's form, read within the limits whether or not it declares its length."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from timbrel.serving.uploads import MEGABYTE, Limits

FIELD = "audio"
MOST_FILES = 100
FORM_OVERHEAD = 16_384
IN_MEMORY_BYTES = 2**16
"""How much of each file is held in memory. A larger file goes to disk, so a full queue takes little
memory."""
SILENCE_SECONDS = 30
HOW = f"Send each recording as a file in the form field {FIELD}, as in: curl -F {FIELD}=@clip.wav"

DESCRIPTION = {
    "required": True,
    "content": {
        "multipart/form-data": {
            "schema": {
                "type": "object",
                "required": [FIELD],
                "properties": {FIELD: {"type": "array", "items": {"type": "string", "format": "binary"}}},
            }
        }
    },
}
"""The form's OpenAPI description. If the form were a declared parameter, FastAPI would read all of it before
any limit could apply."""


@asynccontextmanager
async def uploads_of(request: Request, limits: Limits) -> AsyncIterator[list[UploadFile]]:
    _require_size(int(request.headers.get("content-length", 0)), limits)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise HTTPException(422, f"The request holds no multipart form. {HOW}")
    parser = MultiPartParser(request.headers, _body(request, limits), max_files=MOST_FILES)
    parser.spool_max_size = IN_MEMORY_BYTES
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise HTTPException(400, f"The form cannot be read. {error.message}") from None
    try:
        if unknown := [name for name in form if name != FIELD]:
            raise HTTPException(
                422, f"There is no form field {unknown[0]!r}. {HOW}. Options go in the URL's query."
            )
        files = [value for value in form.getlist(FIELD) if isinstance(value, UploadFile)]
        if not files or len(files) < len(form.getlist(FIELD)):
            raise HTTPException(422, f"The field {FIELD} is missing, or holds text instead of a file. {HOW}")
        yield files
    finally:
        await form.close()


async def _body(request: Request, limits: Limits) -> AsyncGenerator[bytes, None]:
    size, chunks = 0, request.stream()
    while True:
        try:
            async with asyncio.timeout(SILENCE_SECONDS):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise HTTPException(408, f"No data arrived for {SILENCE_SECONDS} s. Send it again.") from None
        if chunk is None:
            return
        _require_size(size := size + len(chunk), limits)
        yield chunk


def _require_size(size: int, limits: Limits) -> None:
    if size > limits.megabytes * MEGABYTE + FORM_OVERHEAD:
        raise HTTPException(413, f"The upload is over the limit of {limits.megabytes:g} MB.")
