import logging

from django.conf import settings
from django.db import connection

from notifications import live
from tests.factories import fresh, make_agent, make_project, make_provider, make_task
from tests.fakes.model_server import call, calls, fail

SECRET = "dummy-project-secret-0123456789"
# A few characters at a time, with pauses longer than a transcript's batch. It fails, so that a case keeps the output.
LEAKS = """
env
echo "$DEPLOY_KEY" | fold -w 12 | while read -r piece; do printf %s "$piece"; sleep 0.15; done
[ "$MISSIONCONTROL_ATTEMPT" = 1 ] && exit 1
touch done.txt
"""


def read_every_table():
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT t::text FROM "{table}" t')
            yield from (row for (row,) in cursor.fetchall())


def test_a_secret_split_across_chunks_reaches_no_table_log_websocket_or_commit(
    workers, repository, model_server, caplog, monkeypatch
):
    caplog.set_level(logging.INFO)
    published = []
    monkeypatch.setattr(live, "publish", lambda group, message: published.append(message))
    project = make_project(repository, secrets={"DEPLOY_KEY": SECRET}, check_command="env", review="agent")
    make_agent(project, command=LEAKS)
    make_agent(project, role="reviewer", provider=make_provider(model_server), model="fake-model")
    said = f"{SECRET} and {model_server.api_key}"
    model_server.script(
        fail(500, f"Overloaded by {said}"),
        calls(call("verdict", approved=True, notes=said), text=said).but(chunks=6, delay=0.11, reasoning=said),
    )
    task = make_task(project)

    workers.until(lambda: fresh(task).status == "done", sweeping=True)

    streamed = "".join(message.get("text", "") for message in published)
    stored = "\n".join(read_every_table())
    assert "DEPLOY_KEY=[redacted]" in streamed
    assert "[redacted] and [redacted]" in stored
    server_secrets = [settings.SECRET_KEY, *map(settings.HOME.secret, ("operator-token", "postgres", "valkey"))]
    places = {"tables": stored, "websockets": streamed, "log": caplog.text, "git": repository.git("log", "-p")}
    for secret in (SECRET, SECRET[:12], SECRET[-12:], model_server.api_key[-12:], *server_secrets):
        assert [name for name, text in places.items() if secret in text] == []
