"""Ways to lose a worker within the test process."""

from agents.models import Lease, RecoveryCase, TranscriptEntry

# Leaves two files and hangs in its first attempt. Later ones save their prompt.
HANGS_AT_FIRST = """
if [ "$MISSIONCONTROL_ATTEMPT" = 1 ]; then
    echo half > half.txt; echo edited >> README.md; echo "I am nearly done"; sleep 600
fi
cat > prompt.txt
"""


def wait_until_it_hangs(workers):
    workers.until(TranscriptEntry.objects.filter(text__contains="nearly done").exists)


def lose_lease(workers):
    """Once a run has said something, take its lease away as the sweep does from a frozen worker."""
    wait_until_it_hangs(workers)
    Lease.objects.filter(name__startswith="task:").delete()
    workers.drain()


def crash(workers):
    """The case that the crash of the running task leaves."""
    lose_lease(workers)
    return workers.until(RecoveryCase.objects.first, sweeping=True)
