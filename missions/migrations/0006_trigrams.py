from django.contrib.postgres.operations import TrigramExtension
from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("missions", "0005_task_task_by_ending")]

    operations = [TrigramExtension()]
