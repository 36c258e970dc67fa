"""Decodes and classifies off the event loop, so that long recordings never delay short ones."""

import time
from collections.abc import Callable
from contextlib import suppress

import anyio.from_thread
import anyio.to_thread
from anyio import CapacityLimiter, WouldBlock

from callgrade.api.uploads import Upload
from callgrade.application import metrics
from callgrade.application.model_manager import ModelManager
from callgrade.domain.verdict import Verdict
from callgrade.errors import OverloadError
from callgrade.settings import Settings
from callgrade.utils.cpu_count import get_cpu_count

MAX_SHORT_JOB_BYTES = 2 * 1024**2
MAX_SHORT_JOB_CPU_S = 0.15
MAX_CPU_COUNT = 8
"""More threads than this gain nothing under one GIL, and each holds decoded audio."""

type Job[Result] = Callable[[Callable[[], None]], Result]
"""Receives a function to call after each block of work. It may be interrupted there and rerun."""


class _JobTooLongError(Exception):
    """A job exceeded the time for short jobs while every thread for long jobs was busy."""


class InferenceExecutor:
    """Short and long jobs have separate thread limits and queues.

    A file's size does not bound its duration: 2 MiB of AMR is 51 minutes. So a small file starts
    as a short job, and becomes a long one when it has used `MAX_SHORT_JOB_CPU_S`.
    """

    def __init__(self, model_manager: ModelManager, settings: Settings) -> None:
        cpu_count = min(get_cpu_count(), MAX_CPU_COUNT)
        self._model_manager = model_manager
        self._max_waiting_long_jobs = settings.max_in_flight / 2
        self._short_jobs = CapacityLimiter(cpu_count + 1)
        self._long_jobs = CapacityLimiter(max(cpu_count // 2, 1))
        self._threads = CapacityLimiter(
            self._short_jobs.total_tokens + self._long_jobs.total_tokens
        )

    async def classify(self, upload: Upload) -> Verdict:
        classifier, audio = self._model_manager.classifier, upload.audio

        def classify_upload(on_progress: Callable[[], None]) -> Verdict:
            audio.file.seek(0)
            return classifier.classify(
                audio.file, audio.sample_rate, audio.format, on_progress=on_progress
            )

        verdict = await self.run_job(classify_upload, upload.size_bytes)
        metrics.record_verdict(verdict)
        return verdict

    async def run_job[Result](self, job: Job[Result], input_bytes: int) -> Result:
        """Runs `job` in a thread, and raises OverloadError if too many long jobs are waiting."""
        if input_bytes <= MAX_SHORT_JOB_BYTES:
            with suppress(_JobTooLongError):
                return await self._run_short_job(job)
        if self._long_jobs.statistics().tasks_waiting >= self._max_waiting_long_jobs:
            raise OverloadError("too many long recordings are waiting; try again shortly")
        async with self._long_jobs:
            return await anyio.to_thread.run_sync(job, lambda: None, limiter=self._threads)

    async def _run_short_job[Result](self, job: Job[Result]) -> Result:
        borrower, limiter = object(), self._short_jobs

        def move_to_long_jobs() -> None:
            nonlocal limiter
            try:
                self._long_jobs.acquire_on_behalf_of_nowait(borrower)
            except WouldBlock:  # waiting here would hold the job's decoded audio in memory
                raise _JobTooLongError from None
            limiter.release_on_behalf_of(borrower)
            limiter = self._long_jobs

        def run_with_budget() -> Result:
            deadline = time.thread_time() + MAX_SHORT_JOB_CPU_S

            def check_budget() -> None:
                if limiter is self._short_jobs and time.thread_time() > deadline:
                    anyio.from_thread.run_sync(move_to_long_jobs)

            return job(check_budget)

        await limiter.acquire_on_behalf_of(borrower)
        try:
            return await anyio.to_thread.run_sync(run_with_budget, limiter=self._threads)
        finally:
            limiter.release_on_behalf_of(borrower)
