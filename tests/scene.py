"""A team in the middle of its day, with something in every state that a page shows."""

from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

from django.utils import timezone

from agents.models import AdminRequest, Budget, Packet, Run, TranscriptEntry
from agents.money.allowances import open_allowance, report_exhausted
from agents.runs.recovery import open_case
from missioncontrol.actor import OPERATOR
from missions.models import Task
from missions.planning.factory import NewMission, propose_mission
from missions.tasks.decisions import approve_task
from tests.factories import fresh, make_agent, make_project, make_task, set_limits

WRITE_CODE = """cat > limits_$MISSIONCONTROL_TASK_ID.py <<'END'
import time


class RateLimiter:
    # Tokens come back at a steady rate.
    def allow(self, key: str, cost: int = 1) -> bool:
        now = time.monotonic()
        return self.buckets[key].take(cost, now) or key == "admin"
END
echo "Limits are in limits_$MISSIONCONTROL_TASK_ID.py" > README.md
echo "Added a token bucket for each client, and described it in the README."
"""
STEPS = [
    ("text", "", "The export builds the whole file in memory. I will **stream it** instead."),
    ("tool_call", "read_file", '{"path": "billing/export.py"}'),
    ("tool_result", "read_file", "def export(invoices):\n    rows = [as_row(each) for each in invoices]"),
    ("tool_call", "shell", '{"command": "pytest tests/test_export.py -q"}'),
    ("tool_result", "shell", "2 passed in 0.31s"),
    ("text", "", "Now the view:\n\n```python\nreturn StreamingHttpResponse(rows(), content_type='text/csv')\n```"),
]


def set_scene(workers, repository):
    """The landed and the reviewable task have been through the real pipeline. The rest are put in their states."""
    set_limits(max_daily_usd=10)
    project = make_project(repository, name="storefront", review="human", check_command="sh check.sh")
    ada = make_agent(project, name="Ada", command=WRITE_CODE, max_concurrent_runs=2)
    linus = make_agent(project, name="Linus", command="true", worker_enabled=False, max_daily_usd=2)
    landed = make_task(project, "Rate-limit the login endpoint")
    brief = (
        "Clients that retry in a loop slow everyone down.\n\n- Answer `429` with `Retry-After`\n- Leave admins alone"
    )
    review = make_task(project, "Throttle the public search API", description=brief, priority="high", tags=["api"])
    workers.drain()
    approve_task(landed.pk, by=OPERATOR)
    workers.drain()

    def staged(title, **fields):
        task = make_task(project, title, assignee=linus.pk)
        Task.objects.filter(pk=task.pk).update(**{"author": linus} | fields)
        return fresh(task)

    question = {"question": "Should expired carts be deleted, or kept for reports?", "options": ["Delete", "Keep"]}
    scene = SimpleNamespace(
        project=project,
        ada=ada,
        linus=linus,
        landed=fresh(landed),
        review=fresh(review),
        running=staged("Stream the invoice export", status="running"),
        queued=staged(
            "Upgrade the payment client", author=None, priority="urgent", why_waiting="Linus's worker is off."
        ),
        question=staged("Clean up abandoned carts", status="blocked", awaiting="answer", question=question),
        blocked=staged("Migrate images to WebP", status="blocked", why_waiting="The set-up `npm ci` failed."),
        failed=staged("Fix the flaky checkout test", status="failed", why_waiting="It failed 3 times."),
    )
    Task.objects.filter(pk=scene.failed.pk).update(finished_at=timezone.now() - timedelta(hours=2))
    scene.run = add_run(scene.running, linus, status="running", cost_usd=Decimal("0.42"), model="claude-sonnet-5-6")
    crash = add_run(scene.failed, linus, status="crashed", ending="crashed", error="Its worker died.")
    scene.case = open_case(crash, files=["tests/test_checkout.py", "shop/cart.py"])
    _ask_for_decisions(scene)
    workers.lose_jobs()
    return scene


def add_run(task, agent, steps=STEPS, **fields):
    about = {"subject": task.subject, "project": task.project, "allowance_id": task.allowance_id}
    run = Run.objects.create(kind="execution", agent=agent, budget_ids=[], **about, **fields)
    TranscriptEntry.objects.bulk_create(
        TranscriptEntry(run=run, kind=k, tool=tool, text=text) for k, tool, text in steps
    )
    Packet.objects.create(run=run, system="You are Linus.", turns=[{"role": "user", "text": task.title}], tools=[])
    return run


def _ask_for_decisions(scene):
    plan = NewMission(
        project=scene.project.pk,
        proposer=scene.ada.pk,
        title="Make checkout work without JavaScript",
        description="About 2% of sessions never load the bundle, and none of them can pay.",
        steps=["Render the cart on the server", "Post the address form without scripts"],
    )
    scene.mission = propose_mission(plan, by=OPERATOR)
    arguments = {"task": scene.queued.pk}
    scene.request = AdminRequest.objects.create(agent=scene.ada, operation="cancel_task", arguments=arguments)
    report_exhausted(open_allowance("the discussion in #planning").pk)
    Budget.objects.filter(key__in=["day", "month"]).update(usd_spent=Decimal("4.18"))
    Budget.objects.filter(key=f"agent:{scene.linus.pk}").update(usd_spent=2, exhausted="usd")
