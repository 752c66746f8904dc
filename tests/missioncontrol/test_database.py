import pytest
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.db import connection

from missioncontrol.launcher.supervisor import kill_processes, recorded_children

pytestmark = pytest.mark.django_db


def show(setting):
    with connection.cursor() as cursor:
        cursor.execute(f"SHOW {setting}")
        return cursor.fetchone()[0]


@pytest.mark.parametrize("turn", [1, 2])
def test_every_test_starts_with_empty_tables(turn):
    Group.objects.create(name="only one")

    assert Group.objects.count() == 1


def test_connections_have_time_limits_also_after_a_release():
    call_command("release", verbosity=0)

    assert (show("idle_in_transaction_session_timeout"), show("lock_timeout")) == ("10s", "15s")


def test_the_first_query_after_a_database_crash_succeeds_however_many_connections_died(servers):
    Group.objects.create(name="committed")
    connection.close()
    for borrowed in [connection.pool.getconn() for _ in range(10)]:
        connection.pool.putconn(borrowed)

    kill_processes([recorded_children(servers.home)["postgres"]])
    servers.wait_until(lambda: "postgres" in recorded_children(servers.home))

    assert Group.objects.get().name == "committed"
