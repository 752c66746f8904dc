"""The scene, with something on every page about the team, its projects and its settings."""

from datetime import timedelta
from decimal import Decimal

from django.utils import timezone

from agents.access.tokens import create_token
from agents.memory.notes import write_note
from agents.models import Agent, BrokenNote, Provider, Run
from agents.starter import hire_starter_team
from agents.team import save_provider
from missioncontrol.actor import OPERATOR
from missions.artifacts import Attachment, attach_artifact
from missions.models import Check, Task
from missions.planning.factory import NewMission, propose_mission
from missions.planning.routines import save_routine
from tests.scene import add_run

PLAN = [
    {"title": "Add a currency column"},
    {"title": "Convert prices in the cart", "depends_on": [1]},
    {"title": "Show the currency on invoices", "depends_on": [1]},
    {"title": "Fetch exchange rates every night", "depends_on": []},
    {"title": "Let customers choose a currency", "depends_on": [2, 3, 4]},
]
# Each page, its number of queries, and something that it shows.
PAGES = {
    "/welcome": (9, "Your team is ready"),
    "/missions": (5, "Sell in several currencies"),
    "/missions/new": (6, "storefront"),
    "/missions/{mission}": (8, "Render the cart on the server"),
    "/missions/{plan}": (8, "After 2, 3, 4"),
    "/missions/{plan}/edit": (5, "Sell in several currencies"),
    "/team": (6, "Scalpel Rita"),
    "/team/file": (7, "name: Big Tony"),
    "/agents/{chad}": (11, "Miles Carter"),
    "/agents/{linus}?tab=runs": (11, "Execution of task"),
    "/agents/{ada}?tab=permissions": (11, "Requestable (default)"),
    "/agents/{ada}?tab=memories": (11, "Fixtures are slow"),
    "/agents/{ada}?tab=tokens": (11, "Editor"),
    "/agents/{chad}/edit": (10, "Claude Code"),
    "/projects": (6, "Branch broken"),
    "/projects/new": (4, "Path or git URL"),
    "/projects/{project}": (10, "The check is flaky"),
    "/projects/{project}/edit": (6, "sh check.sh"),
    "/costs": (9, "1 unpriced run"),
    "/vault": (8, "Notes/draft.md"),
    "/vault/{note}": (5, "Reuse the database"),
    "/vault/{note}/edit": (9, "Reuse the database"),
    "/routines": (5, "At 06:00 on Monday"),
    "/routines/{routine}": (7, "Update the dependencies"),
    "/artifacts": (5, "Why checkout is slow"),
    "/artifacts/{artifact}": (6, "Why checkout is slow"),
    "/search?q=cart": (12, "Clean up abandoned"),
    "/settings": (5, "Ollama"),
    "/settings/providers/{provider}": (5, "127.0.0.1"),
    "/settings/policies/execution_limits": (5, "Max daily dollars"),
    "/settings/policies/locale": (5, "Europe/Berlin"),
    "/settings/policies/permissions?role=ceo": (6, "Approve mission"),
    "/settings/tokens": (5, "acts as Ada"),
}


def list_paths(scene):
    return {path: path.format(**{name: row.pk for name, row in vars(scene).items()}) for path in PAGES}


def organise(scene):
    project = scene.project
    scene.provider = save_provider(Provider(name="local", kind="ollama", base_url="http://127.0.0.1:9"), by=OPERATOR)
    hire_starter_team(by=OPERATOR)
    scene.chad = Agent.objects.get(name="Chad")
    Agent.objects.filter(name__in=["Ada", "Linus"]).update(reports_to=Agent.objects.get(name="Big Tony"))
    plan = NewMission(project=project.pk, title="Sell in several currencies", steps=PLAN, approve=True, max_usd=20)
    scene.plan = propose_mission(plan, by=OPERATOR)
    for step, status in zip(scene.plan.steps.all(), ["done", "running", "done"], strict=False):
        Task.objects.filter(step=step).update(status=status, author=scene.ada, why_waiting="")
    scene.note = write_note("lesson", "Fixtures are slow", "Reuse the database between tests.", agent=scene.ada)
    BrokenNote.objects.create(path="Notes/draft.md", problem="Its properties are not valid YAML.")
    weekly = {"project": project.pk, "title": "Update the dependencies"}
    scene.routine = save_routine(None, {"name": "Updates", "cron": "0 6 * * mon", "arguments": weekly}, by=OPERATOR)
    report = Attachment(
        title="Why checkout is slow", type="report", content="## Finding\n\nOne query for **each** line."
    )
    scene.artifact = attach_artifact(report, by=OPERATOR)
    create_token("Editor", scene.ada, by=OPERATOR)
    Check.objects.create(
        project=project, stage="branch", commit="4be1c0ffee", is_setup=False, passed=False, flaky=True, seconds=1
    )
    _spend(scene)
    return scene


def _spend(scene):
    agents = list(Agent.objects.order_by("pk"))
    for number in range(70):
        cost, model = Decimal(number * 37 % 29 + 3) / 10, ["claude-sonnet-5-6", "gpt-6.2-sol"][number % 3 == 0]
        run = add_run(scene.landed, agents[number * 5 % 7], [], status="succeeded", cost_usd=cost, model=model)
        Run.objects.filter(pk=run.pk).update(created_at=timezone.now() - timedelta(hours=number * 10))
    add_run(scene.landed, scene.linus, [], status="succeeded", unpriced=True, model="qwen")
