"""`missioncontrol chat`, as a process on a terminal, against a server in this process."""

import os
import pty
import re
import select
import signal
import subprocess
import sys

import psutil
import pytest
from django.conf import settings

from agents.models import AdminRequest
from chat.models import Conversation, Delivery, Message
from missioncontrol import limits
from tests.factories import make_task
from tests.fakes.model_server import call, fail, hang, say
from tests.system.instance import wait_for

PROMPT = "> "
STYLING = re.compile(rb"\x1b\[[?\d;]*[a-zA-Z]|\r")


class Terminal:
    def __init__(self, *arguments, **streams):
        self._keyboard, screen = pty.openpty()
        self._unread = b""
        command = [sys.executable, "-m", "missioncontrol", "chat", *arguments]
        environment = os.environ | {"TERM": "xterm", "INPUTRC": os.devnull}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), screen) | streams
        self.process = subprocess.Popen(command, env=environment, **streams)
        os.close(screen)

    def type(self, keys):
        os.write(self._keyboard, keys.encode(errors="surrogateescape"))

    def paste(self, text):
        self.type(f"\x1b[200~{text}\x1b[201~\n")

    def interrupt(self):
        """Once it waits, since Python's `input` notices a signal that comes while it echoes only at the next key."""
        wait_for(lambda: psutil.Process(self.process.pid).status() == psutil.STATUS_SLEEPING)
        self.process.send_signal(signal.SIGINT)

    def read_to(self, text):
        """What has been shown since the last look, up to and with this text."""
        while text.encode() not in self._unread:
            assert select.select([self._keyboard], [], [], 60)[0], self._unread
            try:
                self._unread = STYLING.sub(b"", self._unread + os.read(self._keyboard, 65536))
            except OSError:
                pytest.fail(f"It ended after {self._unread!r}")
        shown, _, self._unread = self._unread.partition(text.encode())
        return shown.decode() + text

    def close(self):
        self.process.kill()
        self.process.communicate()
        os.close(self._keyboard)


@pytest.fixture
def chat(web, workers, rita, monkeypatch):
    monkeypatch.setenv("MISSIONCONTROL_TOKEN", settings.HOME.operator_token())
    terminals = []

    def start(*arguments, **streams):
        terminals.append(Terminal(*arguments, **streams))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.close()


def asked():
    return list(Message.objects.filter(author_kind="operator").order_by("pk").values_list("text", flat=True))


def test_a_talk_goes_on_through_a_stop_a_failure_and_a_refused_line(chat, workers, hire, model_server):
    hire("Ann", permissions={"create_task": "requestable"})
    model_server.script(
        call("glob", pattern="*"),
        say('Two files. [ACTION:TASK title="Add one"]'),
        hang("Well"),
        fail(400, "No."),
        say("Yes."),
    )
    workers.start()
    terminal = chat("ann")
    terminal.read_to(PROMPT)

    terminal.type("What is there?\n")
    shown = terminal.read_to(PROMPT)
    request = AdminRequest.objects.get()
    assert shown.splitlines()[1:] == [
        'glob {"pattern": "*"}',
        "Two files.",
        f"Pending: this has not happened. It awaits the operator's approval as {request}.",
        f"To allow it: missioncontrol request approve {request.pk}",
        PROMPT,
    ]

    terminal.type("Go on\n")
    terminal.read_to("Well")
    terminal.interrupt()
    assert "Stopped." in terminal.read_to(PROMPT)

    terminal.type("Again\n")
    assert "No." in terminal.read_to(PROMPT)

    terminal.paste("x" * (limits.MESSAGE + 1))
    terminal.read_to("at most 100000 characters")
    terminal.read_to(PROMPT)

    terminal.type("Never mind")
    terminal.read_to("mind")
    terminal.interrupt()
    terminal.read_to(PROMPT)

    terminal.paste("A pasted\nquestion?")
    terminal.read_to("Yes.")
    terminal.read_to(PROMPT)
    terminal.type("\x04")

    assert terminal.process.wait(60) == 0
    assert (asked(), Conversation.objects.count()) == (["What is there?", "Go on", "Again", "A pasted\nquestion?"], 1)


def test_a_message_that_waits_says_why_and_can_be_withdrawn(chat, workers):
    terminal = chat("rita", "Hello")
    workers.until(lambda: workers.lose_jobs() or Delivery.objects.update(why_waiting="All places are taken."))

    terminal.read_to("All places are taken.")
    terminal.interrupt()

    terminal.read_to("Stopped.")
    assert (terminal.process.wait(60), Delivery.objects.get().status) == (1, "cancelled")


def test_only_replies_go_to_a_redirected_output_and_a_stray_byte_is_no_obstacle(chat, workers, model_server):
    model_server.script(say("Hello yourself."))
    workers.start()
    terminal = chat("rita", stdout=subprocess.PIPE)
    terminal.read_to(PROMPT)

    terminal.type("Hello from the caf\udce9\n\x04")

    assert terminal.process.communicate(timeout=60)[0] == b"Hello yourself.\n"
    assert asked() == ["Hello from the caf\ufffd"]


def test_an_empty_message_opens_no_conversation(chat):
    terminal = chat("rita", stdin=subprocess.DEVNULL)

    terminal.read_to("Say something")
    assert (terminal.process.wait(60), Conversation.objects.count()) == (1, 0)


def test_with_a_task_the_only_argument_may_be_the_message(chat, workers, rita, model_server):
    task = make_task(rita.projects.get(), assignee=rita.pk)
    model_server.respond(lambda _: say("Noted."))
    workers.start()

    chat("--task", str(task.pk), "The file moved").read_to("Noted.")

    assert asked() == ["The file moved"]
