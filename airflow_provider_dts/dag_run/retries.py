"""When Airflow may try a task again: never if that could repeat committed work."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException

from airflow_provider_dts.dag_run.internals import default_arguments
from airflow_provider_dts.dag_run.keys import ATTEMPT_KEY
from airflow_provider_dts.dag_run.layout import Layout
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.runtime.state import RunState
from airflow_provider_dts.workflow.retry_safety import (
    has_committed,
    reason_not_to_retry,
    resumes,
)


def steps_with_own_retries(operator: BaseOperator, layout: Layout) -> Collection[str]:
    """Return the steps whose owner has said that they can run twice. A default says no such thing."""
    if layout.by_hand:
        return [operator.task_id] if operator.retries != default_arguments(operator)["retries"] else []
    own = layout.deployment.settings.of(*layout.package.aliases)
    return [name for name, step in own.steps.items() if step.retries]


class Retries:
    """A try leaves a mark before it works, and takes it away only if it fails with nothing committed.

    Airflow also runs a task again that has no `retries`: when its scheduler died, or when it was dropped
    from the DAG and came back. So every task leaves the mark. Even a first try looks for one: a task that
    starts just as the scheduler finds it stuck in the queue is started again under the same number.
    """

    def __init__(
        self,
        operator: BaseOperator,
        context: Context,
        run: RunState,
        steps: tuple[str, ...],
        repeatable: Collection[str] = (),
    ) -> None:
        self._allowed = bool(operator.retries and steps)
        self._context = context
        self._run = run
        self._steps = steps
        self._repeatable = repeatable
        self._mark: str | None = None

    def earlier_attempt(self) -> str | None:
        """Return what the mark of an earlier try names, unless a person has cleared the task since."""
        mark = str(self._context["task_state_store"].get(ATTEMPT_KEY) or "")
        attempt = mark.removesuffix(self._series())
        if not attempt or " " in attempt:
            return None
        self._run.attempt.id, self._run.attempt.is_retry = attempt, True
        return attempt

    def leave_mark(self, attempt: str) -> None:
        self._mark = attempt + self._series()
        self._context["task_state_store"].set(ATTEMPT_KEY, self._mark)

    def is_latest_try(self) -> bool:
        """Tell whether this try still has its mark. Airflow hides it from one that has been replaced."""
        return self._mark is None or self._context["task_state_store"].get(ATTEMPT_KEY) == self._mark

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Refuse to repeat an earlier try's work, and leave the mark for the next."""
        if self._steps:
            if self.earlier_attempt() and not resumes(self._run.package, self._steps):
                raise AirflowFailException(
                    "The last try was killed, or Airflow lost its result. It may have committed work that "
                    "this one would repeat. Check the destination. Then clear this task to run it again, or "
                    "mark it as successful."
                )
            self.leave_mark(self._run.attempt.id)
        try:
            yield
        except (AirflowFailException, DtsError):
            raise
        except BaseException as stop:  # Airflow's timeout.
            errors = (self._run.outcomes[name].error for name in self._steps if name in self._run.outcomes)
            raise self.failure(" ".join([f"The task was stopped: {stop}", *filter(None, errors)])) from stop

    def failure(self, message: str) -> Exception:
        """Return the error that ends this try, which Airflow retries only if that is safe."""
        if not self._allowed:
            return AirflowFailException(message)
        if reason := reason_not_to_retry(self._run, self._steps, self._repeatable):
            return AirflowFailException(f"{message} It is not retried, as {reason}")
        if not (has_committed(self._run, self._steps) or self._run.attempt.is_retry):
            self._context["task_state_store"].delete(ATTEMPT_KEY)
        return DtsError(message)

    def _series(self) -> str:
        """Return the end of a mark. Each clearing raises `max_tries`, though not each discards the mark."""
        return f" {self._context['ti'].max_tries}"
