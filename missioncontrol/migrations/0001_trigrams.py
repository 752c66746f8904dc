from django.contrib.postgres.operations import TrigramExtension
from django.db import migrations


class Migration(migrations.Migration):
    run_before = [("agents", "0001_initial")]

    operations = [TrigramExtension()]
