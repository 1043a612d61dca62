"""What a task tells the Package tab. It holds no secret.

While it works, a task rewrites one XCom. Its last word is in its record, which saves a request.
"""

from __future__ import annotations

from datetime import datetime

from pydantic import BaseModel, ConfigDict

from airflow_provider_dts.runtime.outcome import Outcome

PROGRESS_KEY = "dts_progress"


class StepProgress(BaseModel):
    model_config = ConfigDict(defer_build=True)

    name: str
    started: datetime | None = None
    rows_so_far: int = 0
    outcome: Outcome | None = None
    changed: dict[str, str | None] = {}
    """How the globals differ from those after the step listed before. None is a global that was removed."""


class Progress(BaseModel):
    model_config = ConfigDict(defer_build=True)

    globals: dict[str, str] = {}
    """As the task found them."""
    steps: list[StepProgress] = []
    """Those that have ended come in that order."""
    error: str | None = None
    """From the run's last task: why the run failed."""
