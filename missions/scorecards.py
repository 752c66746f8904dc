"""How each agent does with each model, judged by the code tasks that have ended."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from django.db import connection

# Plain SQL, as the ORM cannot group the result of a window function, and a subquery for each task is far slower.
QUERY = """
WITH worked AS (
    SELECT task.id, task.status, task.finished_at, run.agent_id, run.model, run.cost_usd, run.unpriced, run.created_at,
        attempt.number,
        run.ending IN ('finished', 'error', 'stuck') AND run.conclusion ->> 'tool' IS DISTINCT FROM 'ask_operator'
            AS counts
    FROM missions_task task
    JOIN missions_attempt attempt ON attempt.task_id = task.id
    JOIN agents_run run ON run.id = attempt.run_id
    WHERE task.kind = 'code' AND task.finished_at >= %(since)s
        AND (%(project)s::bigint IS NULL OR task.project_id = %(project)s)
), placed AS (
    SELECT id, status, agent_id, model, cost_usd, unpriced,
        number = max(number) OVER task AS is_last,
        number = min(number) FILTER (WHERE counts) OVER task AND status <> 'cancelled' AS is_first,
        count(*) FILTER (WHERE counts) OVER task AS tries,
        finished_at - min(created_at) OVER task AS took
    FROM worked WINDOW task AS (PARTITION BY id)
), rejected AS (
    SELECT task_id, count(*) AS times FROM missions_review WHERE NOT approved GROUP BY task_id
), reverted AS (
    SELECT DISTINCT reverts_id FROM missions_task WHERE reverts_id IS NOT NULL AND status <> 'cancelled'
), scored AS (
    SELECT agent_id, model,
        count(*) FILTER (WHERE is_last AND status = 'done') AS landed,
        count(*) FILTER (WHERE is_last AND status = 'failed') AS failed,
        sum(cost_usd) AS cost_usd,
        bool_or(unpriced) AS unpriced,
        avg((status = 'done' AND tries = 1)::int) FILTER (WHERE is_first)::float AS first_attempt_success,
        coalesce(sum(times) FILTER (WHERE is_last), 0)::int AS review_rejections,
        count(reverts_id) FILTER (WHERE is_last) AS reverts,
        percentile_cont(0.5) WITHIN GROUP (ORDER BY date_part('epoch', took))
            FILTER (WHERE is_last AND status = 'done') AS median_seconds_to_land
    FROM placed
    LEFT JOIN rejected ON rejected.task_id = placed.id
    LEFT JOIN reverted ON reverted.reverts_id = placed.id
    GROUP BY agent_id, model
)
SELECT agent_id, agent.name, scored.model, landed, failed, cost_usd, round(cost_usd / nullif(landed, 0), 10), unpriced,
    first_attempt_success, review_rejections, reverts, median_seconds_to_land
FROM scored JOIN agents_agent agent ON agent.id = agent_id
ORDER BY landed DESC, agent.name, scored.model
"""
DEFAULT_DAYS = 30


@dataclass(frozen=True)
class Scorecard:
    """A task counts for whoever made its last attempt. Its first attempt, and each run's cost, count for their own."""

    agent: int
    agent_name: str
    model: str
    landed: int
    failed: int
    cost_usd: Decimal
    cost_per_landed_usd: Decimal | None
    unpriced: bool
    first_attempt_success: float | None
    review_rejections: int
    reverts: int
    median_seconds_to_land: float | None


def scorecards(since: datetime, project_id: int | None = None) -> list[Scorecard]:
    with connection.cursor() as cursor:
        cursor.execute(QUERY, {"since": since, "project": project_id})
        return [Scorecard(*row) for row in cursor.fetchall()]
