"""Takes the user's job, follows it, and gives back the report and the written tests."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ..languages.python.export import Export, export
from ..ontology.capabilities import Capability
from ..ontology.messages import Cancel, Message, Progress
from ..ontology.program import Job
from ..ontology.report import Report
from ..ontology.tasks import Brief, Conclusion, Plan
from ..oracles.summary import summarise
from ..society.member import FACILITATOR, Member, NotUnderstood
from . import needs


class Interface(Member):
    role = "interface"
    capabilities = (Capability.of("test_report_generation"),)
    on_progress: Callable[[Progress], None] | None = None

    async def submit_job(self, job: Job) -> Report:
        brief = Brief(job=job, client=self.name)
        within = (job.budget or 0) + 4 * needs.PATIENCE_SECONDS
        conclusion = await self.delegate(needs.PLANNING, brief, Plan(), Conclusion, within)
        interrupted = self.cancelled[job.id].is_set()
        undone = [*conclusion.tally.undone, *self.society.failures]
        try:
            written = export(
                conclusion, Path(job.root), Path(job.out), is_complete=not (interrupted or undone)
            )
        except OSError as error:
            written = Export()
            undone.append(f"the tests could not be written: {error}")
        details = {
            "targets": job.targets,
            "seed": job.seed,
            "interrupted": interrupted,
            "undone": tuple(undone),
            "files": tuple(written.files),
            "messages": dict(self.society.sent),
        }
        return summarise(job.id, conclusion, written.reproducers).model_copy(update=details)

    def cancel_job(self, job: Job) -> None:
        """The job stops searching, and still reports what it has."""
        self.cancelled[job.id].set()
        self.tell(FACILITATOR, "cancel", Cancel(job=job.id), conversation_id=job.id)

    def hear(self, message: Message) -> None:
        if not isinstance(message.content, Progress):
            raise NotUnderstood
        if self.on_progress:
            self.on_progress(message.content)
