from django.db import models


class Host(models.Model):
    """A data home in which a worker runs. Hosts are recorded only where the database is one that others can reach."""

    key = models.CharField(max_length=100, unique=True, help_text="As leases and attempts name it.")
    name = models.CharField(max_length=255)
    main = models.BooleanField(help_text="It has the web server's data home, the vault and the projects on a path.")
    shortage = models.TextField(blank=True, help_text="Why it cannot take on more runs.")
    fingerprint = models.CharField(max_length=64, editable=False, help_text="Of its secret key.")
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
