"""What a worker says about itself between batches: readiness, lag, idleness and log lines."""

import logging
import time
from collections import Counter

from stream_nb.kafka.inputs import Inputs
from stream_nb.kafka.job import Job
from stream_nb.kafka.journal.replica import Replica
from stream_nb.model.settings import differences
from stream_nb.pipeline.metrics.recorder import Metrics

log = logging.getLogger(__name__)

_LAG_SECONDS = 1.0
_JOURNAL_LAG_SECONDS = 10.0  # this one takes a request
_DEAD_LETTER_LOG_SECONDS = 60.0


class Status:
    def __init__(self, job: Job, replica: Replica, metrics: Metrics) -> None:
        self._job = job
        self._replica = replica
        self._metrics = metrics
        self._settings = job.model
        self._idle_since: float | None = None
        self._due: dict[float, float] = {}
        self._restores = 0
        self._skipped: int | None = None
        self._dead_letters: Counter[str] = Counter()

    @property
    def has_idled_enough(self) -> bool:
        limit = self._job.service.exit_when_idle
        if limit is None or self._idle_since is None:
            return False
        return time.monotonic() - self._idle_since >= limit

    def interrupt(self) -> None:
        """The worker is restoring, or cannot reach what it needs."""
        self._metrics.ready(False)
        self._idle_since = None

    def update(self, inputs: Inputs, *, is_busy: bool) -> None:
        self._metrics.ready(True)
        never_exits = self._job.service.exit_when_idle is None
        if is_busy or never_exits or inputs.lag(with_own_topic=False) != 0:
            self._idle_since = None
        elif self._idle_since is None:
            self._idle_since = time.monotonic()
        self._note_fold()
        if self._is_due(_LAG_SECONDS):
            self._metrics.lag(consumer=inputs.lag())
        if self._is_due(_JOURNAL_LAG_SECONDS):
            self._metrics.lag(journal=self._replica.lag())
        new_letters = self._metrics.dead_letter_causes != self._dead_letters
        if new_letters and self._is_due(_DEAD_LETTER_LOG_SECONDS):
            self._log_dead_letters()

    def log_summary(self) -> None:
        self._log_dead_letters()
        totals = self._metrics.totals
        counts = f"{totals['events']} events and {totals['tombstones']} tombstones"
        if not self._replica.is_exact:
            log.info("stopped after %s", counts)
            return
        fold = self._replica.fold
        facts = {"model_version": fold.model.version, "digest": fold.model.digest()}
        log.info(
            "stopped after %s, at model_version %d, digest %s", counts, *facts.values(), extra=facts
        )

    def _note_fold(self) -> None:
        fold = self._replica.fold
        for _ in range(self._restores, self._replica.restores):
            self._metrics.restored()
        self._restores = self._replica.restores
        if self._skipped is not None and fold.progress.skipped > self._skipped:
            self._metrics.skipped_labels(fold.progress.skipped - self._skipped)
        self._skipped = fold.progress.skipped

        if fold.model.settings is not self._settings:
            was, self._settings = self._settings, fold.model.settings
            if was != self._settings and (found := differences(self._job.model, self._settings)):
                log.warning(
                    "the service's learning settings were changed, and this worker follows; "
                    "update its own before it restarts: %s",
                    "; ".join(found),
                )

    def _log_dead_letters(self) -> None:
        """Causes only: a reason may quote the message."""
        causes = Counter(self._metrics.dead_letter_causes)
        if new := causes - self._dead_letters:
            counts = ", ".join(f"{count} {cause}" for cause, count in new.items())
            log.warning("dead letters in %s: %s", self._job.service.dead_letters, counts)
        self._dead_letters = causes

    def _is_due(self, period: float) -> bool:
        now = time.monotonic()
        if now < self._due.get(period, 0):
            return False
        self._due[period] = now + period
        return True
