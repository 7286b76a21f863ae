"""The operations. Under /api each answers in JSON, and elsewhere with a page."""

from __future__ import annotations

import asyncio
import datetime
import mimetypes
from pathlib import Path
from typing import Any

from aiohttp import web
from pydantic_core import to_json

from ..api.portal import Portal
from ..cluster.journal import JOBS_KEPT
from ..core.errors import UsageError
from ..ontology.jobs import Ending, JobLine
from ..reports.agents import skills_of
from ..reports.formats import FORMATS, rendered
from ..reports.html.pages import Pages, view_of
from .forms import LARGEST_UPLOAD, read_form

_JOB = "/jobs/{job:[0-9a-f]{8}}"
_JOBS_LISTED = 50


def _is_api(request: web.Request) -> bool:
    return request.path.startswith("/api/")


def _count(request: web.Request, name: str, default: int, least: int) -> int:
    text = request.query.get(name, str(default))
    if not (text.isdecimal() and len(text) < 10 and int(text) >= least):
        raise UsageError(f"{name} should be a whole number, {least} or more")
    return int(text)


def _json(value: Any, status: int = 200) -> web.Response:
    return web.Response(body=to_json(value), status=status, content_type="application/json")


class Routes:
    def __init__(self, portal: Portal) -> None:
        self._portal = portal
        self.pages = Pages(Path(__file__).with_name("templates"))

    def table(self) -> list[web.RouteDef]:
        shared = [
            ("GET", "/jobs", self._jobs),
            ("POST", "/jobs", self._submit),
            ("GET", _JOB, self._job),
            ("POST", f"{_JOB}/cancel", self._cancel),
            ("POST", f"{_JOB}/again", self._again),
            ("GET", f"{_JOB}/tests", self._tests),
            ("GET", f"{_JOB}/report", self._report),
            ("GET", "/agents", self._agents),
        ]
        both = [web.route(m, top + path, act) for m, path, act in shared for top in ("", "/api")]
        return [web.get("/", self._jobs), *both]

    def _page(self, template: str, status: int = 200, **values: Any) -> web.Response:
        body = self.pages.render(template, **values).encode(errors="backslashreplace")
        return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")

    def refusal(self, request: web.Request, status: int, message: str) -> web.Response:
        if _is_api(request):
            return web.json_response({"error": message}, status=status)
        return self._page("refusal.html", status, message=message, needs_token=status == 401)

    def _onwards(self, request: web.Request, job: str, status: int) -> web.Response:
        if not _is_api(request):
            raise web.HTTPSeeOther(f"/jobs/{job}")
        answer = _json({"job": job}, status)
        answer.headers["Location"] = f"/api/jobs/{job}"
        return answer

    async def _line(self, request: web.Request) -> JobLine:
        for last in (_JOBS_LISTED, 2 * JOBS_KEPT):
            for line in await self._portal.client.jobs(last):
                if line.id == request.match_info["job"]:
                    return line
        raise web.HTTPNotFound(text=f"the cluster has no job {request.match_info['job']}")

    async def _ending(self, request: web.Request) -> Ending:
        line = await self._line(request)
        if not (ending := (await self._portal.news(line.id, -1)).ending):
            raise web.HTTPConflict(text=f"job {line.id} has not ended yet")
        return ending

    async def _jobs(self, request: web.Request) -> web.Response:
        jobs = await self._portal.client.jobs(last := _count(request, "last", _JOBS_LISTED, 1))
        if _is_api(request):
            return _json({"jobs": jobs})
        times = [datetime.datetime.fromtimestamp(j.submitted, datetime.timezone.utc) for j in jobs]
        listed, more = zip(jobs, times, strict=True), 4 * last * (len(jobs) == last)
        return self._page("jobs.html", jobs=list(listed), more=more, limit=LARGEST_UPLOAD >> 20)

    async def _submit(self, request: web.Request) -> web.Response:
        return self._onwards(request, await self._portal.submit(*await read_form(request)), 201)

    async def _cancel(self, request: web.Request) -> web.Response:
        await self._portal.client.cancel(job := (await self._line(request)).id)
        return self._onwards(request, job, 202)

    async def _again(self, request: web.Request) -> web.Response:
        return self._onwards(request, await self._portal.again(await self._ending(request)), 201)

    async def _job(self, request: web.Request) -> web.Response:
        line = await self._line(request)
        news = await self._portal.news(line.id, _count(request, "seen", 0, 0))
        ending = news.ending
        if _is_api(request):
            line = await self._line(request) if ending else line
            state = {"ended": bool(ending), "failure": ending.failure if ending else ""}
            return _json(dict(line) | state | {"seen": news.seen, "progress": news.progress})
        if not ending:
            return self._page("following.html", job=line)
        if ending.has_failed:
            return self._page("failed.html", job=line, message=ending.failure)
        result = await self._portal.result(ending)
        return await asyncio.to_thread(
            lambda: self._page("job.html", job=line, **view_of(result.report, result.root))
        )

    async def _tests(self, request: web.Request) -> web.Response:
        result = await self._portal.result(await self._ending(request))
        return _download(await asyncio.to_thread(result.tests), request, "-tests.zip")

    async def _report(self, request: web.Request) -> web.Response:
        if (name := request.query.get("format", "json").lower()) not in FORMATS:
            raise UsageError(f"format should be one of: {', '.join(FORMATS)}")
        result = await self._portal.result(await self._ending(request))
        # Cobertura would name the folder, which means nothing to the user.
        root = Path(".") if name == "cobertura" else result.root
        data = await asyncio.to_thread(rendered, name, result.report, root)
        return _download(data, request, FORMATS[name].suffix)

    async def _agents(self, request: web.Request) -> web.Response:
        agents = await self._portal.client.agents()
        if _is_api(request):
            return _json({"agents": agents})
        return self._page("agents.html", agents=agents, skills_of=skills_of)


def _download(data: bytes, request: web.Request, suffix: str) -> web.Response:
    name = f"maest-{request.match_info['job']}{suffix}"
    return web.Response(
        body=data,
        content_type=mimetypes.guess_type(name)[0] or "application/octet-stream",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )
