"""Reads the form that submits a job."""

from __future__ import annotations

from aiohttp import BodyPartReader, web
from pydantic import ValidationError

from ..api.uploads import Request, Upload
from ..core.errors import UsageError
from ..core.text import printable

LARGEST_UPLOAD = 50 << 20
_FILES = ("program", "specification")


async def read_form(request: web.Request) -> tuple[Request, Upload, Upload | None]:
    """A field that is left empty has its default."""
    if request.content_type != "multipart/form-data":
        raise UsageError("send the form as multipart/form-data, with a file named program")
    _check_size(request.content_length or 0)
    fields: dict[str, str] = {}
    files: dict[str, Upload] = {}
    unseen, total = {*_FILES, *Request.model_fields}, 0
    try:
        async for part in await request.multipart():
            if not isinstance(part, BodyPartReader) or (name := part.name or "") not in unseen:
                known = ", ".join([*_FILES, *Request.model_fields])
                raise UsageError(f"the form has only these fields, each once: {known}")
            unseen.remove(name)
            data = bytearray()
            while chunk := await part.read_chunk(1 << 18):
                _check_size(total := total + len(chunk))
                data += chunk
            if name in _FILES and part.filename:
                files[name] = Upload(part.filename, bytes(data))
            elif name in _FILES and data:
                raise UsageError(f"{name} should be a file, with its name")
            elif text := data.decode().strip():
                fields[name] = text if name == "targets" else text.lower()
        form = Request.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        said = first["msg"].replace("Input", "it", 1)
        raise UsageError(f"{first['loc'][0]} is {printable(first['input'], 60)}: {said}") from None
    except (ValueError, AssertionError):
        raise UsageError("the form cannot be read as multipart/form-data in UTF-8") from None
    if "program" not in files:
        raise UsageError("choose a program: a .py file, or a zip or tar archive")
    return form, files["program"], files.get("specification")


def _check_size(size: int) -> None:
    if size > LARGEST_UPLOAD:
        said = f"the upload is past the limit of {LARGEST_UPLOAD >> 20} MB"
        raise web.HTTPRequestEntityTooLarge(LARGEST_UPLOAD, size, text=said)
