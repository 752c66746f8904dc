"""A strict stand-in for Telegram's Bot API, on loopback, together with the people who write to the bot.

The limits are those of the Bot API's documentation; the wording of the errors, which that leaves out, is from
published reports. Lengths are counted in UTF-16 code units, which is the stricter reading.
"""

import contextlib
import email.policy
import itertools
import json
import re
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

TOKEN = "7001234567:AAFakeFakeFakeFakeFakeFakeFakeFake-_x"
OPERATOR, STRANGER, GROUP = 1001, 2002, -3003
ENTITY_TYPES = {"bold", "italic", "underline", "strikethrough", "spoiler", "code", "pre", "blockquote", "text_link"}
CONFLICT = "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running"
NOT_MODIFIED = (
    "Bad Request: message is not modified: specified new message content and reply markup are exactly the same as a "
    "current content and reply markup of the message"
)


class Refusal(Exception):
    def __init__(self, description, status=400, **parameters):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        self.body |= {"parameters": parameters} if parameters else {}


class HangUp(Exception):
    """The connection closes without an answer."""


@dataclass
class Shown:
    """A message of the bot's, as it stands in a chat. `buttons` maps labels to callback data."""

    id: int
    chat: int
    text: str
    entities: list = field(default_factory=list)
    buttons: dict = field(default_factory=dict)
    silent: bool = False
    document: tuple | None = None
    earlier: list = field(default_factory=list)
    at: float = field(default_factory=time.perf_counter)


def units(text):
    return len(text.encode("utf-16-le")) // 2


class FakeTelegram:
    """`messages` holds what the bot has sent, and `refusals` each error that its own mistakes have earned it."""

    def __init__(self, token=TOKEN, longest_poll=50):
        self.token = token
        self.longest_poll = longest_poll
        self.messages, self.refusals, self.typing, self.calls = [], [], [], []
        self.commands, self.answers = {}, {}
        self.refuse_entities = False
        self.rival = False
        self.conflicts = 0
        self._updates = []
        self._update_ids, self._message_ids = itertools.count(500_000), itertools.count(1)
        self._taps, self._chats = set(), set()
        self._faults = defaultdict(deque)
        self._poller = None
        self._changed = threading.Condition()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        with self._changed:
            self._poller = None
            self._changed.notify_all()

    @property
    def variables(self):
        return {"TELEGRAM_BOT_TOKEN": self.token, "TELEGRAM_API_URL": self.url}

    # What people do.

    def write(self, text, *, user=OPERATOR, chat=None, reply_to=None, **fields):
        message = self._message(next(self._message_ids), chat or user) | {"from": _user(user), **fields}
        message |= {} if text is None else {"text": text}
        message |= {"reply_to_message": self._describe(reply_to)} if reply_to else {}
        self._chats.add(chat or user)
        return self.push(message=message)

    def press(self, message, data, *, user=OPERATOR):
        """Returns the tap's id, under which `answers` gets the bot's answer."""
        tap = {"id": f"tap{next(self._message_ids)}", "from": _user(user), "chat_instance": "1", "data": data}
        self._taps.add(tap["id"])
        self.push(callback_query=tap | {"message": self._describe(message)})
        return tap["id"]

    def push(self, **update):
        with self._changed:
            self._updates.append({"update_id": next(self._update_ids)} | update)
            self._changed.notify_all()
            return self._updates[-1]

    def tap(self, message, label):
        """Press a button as the operator, and return the bot's answer."""
        return self.answer_to(self.press(message, message.buttons[label]))

    def answer_to(self, tap_id):
        self.wait(lambda: tap_id in self.answers)
        return self.answers[tap_id]

    def ask(self, text, containing="", **options):
        """Write as the operator, and return the bot's next message that contains some text."""
        before = len(self.messages)
        self.write(text, **options)
        return self.find(containing, after=before)

    def find(self, containing, *, after=0, timeout=60):
        return self.wait(lambda: next((m for m in self.messages[after:] if containing in m.text), None), timeout)

    def wait(self, predicate, timeout=60):
        with self._changed:
            result = self._changed.wait_for(predicate, timeout)
        assert result, f"Still not so. The bot has said: {[message.text for message in self.messages]}"
        return result

    def refusals_besides_repeats(self):
        """A bot that is killed between an edit and recording it has to make that edit again."""
        return [refusal for refusal in self.refusals if "message is not modified" not in refusal]

    def wait_until_confirmed(self):
        self.wait(lambda: not self._updates)

    # What goes wrong.

    def fail(self, method, fault, *, after_acting=False):
        """Once, raise a `Refusal` or `HangUp`, or call a function, before or after the method takes effect."""
        self._faults[method].append((fault, after_acting))

    def throttle(self, method, seconds):
        self.fail(method, Refusal(f"Too Many Requests: retry after {seconds}", 429, retry_after=seconds))

    # The Bot API.

    def call(self, token, method, parameters):
        if token != self.token:
            raise Refusal("Unauthorized", 401)
        with self._changed:
            self.calls.append((method, time.monotonic()))
            fault, after_acting = self._faults[method].popleft() if self._faults[method] else (None, True)
            try:
                result = self._act(method, parameters) if after_acting else None
            finally:
                self._changed.notify_all()
        if isinstance(fault, Exception):
            raise fault
        if fault:
            fault()
            raise HangUp
        return result

    def _act(self, method, parameters):
        try:
            return getattr(self, f"api_{method}")(**parameters)
        except (AttributeError, TypeError) as error:  # A method or a parameter that nobody has checked this for.
            self.refusals.append(repr(error))
            raise Refusal("Not Found", 404) from error
        except Refusal as refusal:
            if refusal.status != 409:
                self.refusals.append(refusal.body["description"])
            raise

    def api_getMe(self):
        return {"id": int(self.token.partition(":")[0]), "is_bot": True, "first_name": "Miles", "username": "mc_bot"}

    def api_setMyCommands(self, commands):
        listed = json.loads(commands)
        if len(listed) > 100 or not all(re.fullmatch(r"[a-z0-9_]{1,32}", each["command"]) for each in listed):
            raise Refusal("Bad Request: BOT_COMMAND_INVALID")
        if not all(1 <= len(each["description"]) <= 256 for each in listed):
            raise Refusal("Bad Request: BOT_COMMAND_DESCRIPTION_INVALID")
        self.commands = {each["command"]: each["description"] for each in listed}
        return True

    def api_getUpdates(self, offset=0, timeout=0, limit=100, allowed_updates="[]"):
        """An update comes again until a later offset confirms it. A new poll ends the one that is waiting."""
        self._updates = [update for update in self._updates if update["update_id"] >= int(offset)]
        self._poller = me = object()
        self._changed.notify_all()
        seconds = min(int(timeout), self.longest_poll)
        self._changed.wait_for(lambda: self._updates or self._poller is not me or self.rival, seconds)
        if self._poller is not me or self.rival:
            self.conflicts += 1
            raise Refusal(CONFLICT, 409)
        return self._updates[: int(limit)]

    def api_sendMessage(self, chat_id, text, disable_notification="false", **content):
        shown = Shown(next(self._message_ids), self._chat(chat_id), *self.check_content(text, **content))
        shown.silent = json.loads(disable_notification)
        self.messages.append(shown)
        return self._describe(shown)

    def api_editMessageText(self, chat_id, message_id, text, **content):
        shown = next((m for m in self.messages if (m.chat, m.id) == (self._chat(chat_id), int(message_id))), None)
        if shown is None:
            raise Refusal("Bad Request: message to edit not found")
        if shown.document:
            raise Refusal("Bad Request: there is no text in the message to edit")
        if (new := self.check_content(text, **content)) == (shown.text, shown.entities, shown.buttons):
            raise Refusal(NOT_MODIFIED)
        shown.earlier.append(shown.text)
        shown.text, shown.entities, shown.buttons = new
        return self._describe(shown)

    def api_sendDocument(self, chat_id, document, caption="", disable_notification="false"):
        if not document[1]:
            raise Refusal("Bad Request: file must be non-empty")
        if units(caption) > 1024:
            raise Refusal("Bad Request: message caption is too long")
        shown = Shown(next(self._message_ids), self._chat(chat_id), caption, document=document)
        shown.silent = json.loads(disable_notification)
        self.messages.append(shown)
        return self._describe(shown)

    def api_sendChatAction(self, chat_id, action):
        if action != "typing":
            raise Refusal("Bad Request: wrong parameter action in request")
        self.typing.append(self._chat(chat_id))
        return True

    def api_answerCallbackQuery(self, callback_query_id, text=""):
        if callback_query_id not in self._taps or callback_query_id in self.answers:
            raise Refusal("Bad Request: query is too old and response timeout expired or query ID is invalid")
        if units(text) > 200:
            raise Refusal("Bad Request: MESSAGE_TOO_LONG")
        self.answers[callback_query_id] = text
        return True

    def _chat(self, chat_id):
        if int(chat_id) not in self._chats:
            raise Refusal("Bad Request: chat not found")
        return int(chat_id)

    def check_content(self, text, entities="[]", reply_markup="{}", link_preview_options="{}"):
        if not text.strip():
            raise Refusal("Bad Request: message text is empty")
        if units(text) > 4096:
            raise Refusal("Bad Request: message is too long")
        keys = [key for row in json.loads(reply_markup).get("inline_keyboard", []) for key in row]
        if not all(key["text"] and 1 <= len(key["callback_data"].encode()) <= 64 for key in keys):
            raise Refusal("Bad Request: BUTTON_DATA_INVALID")
        edges = {0, *itertools.accumulate(map(units, text))}
        for entity in (marked := json.loads(entities)):
            ends = {entity["offset"], entity["offset"] + entity["length"]}
            if self.refuse_entities or entity["type"] not in ENTITY_TYPES or len(ends & edges) != 2:
                raise Refusal(f"Bad Request: can't parse entities: bad entity at offset {entity['offset']}")
        return text, marked, {key["text"]: key["callback_data"] for key in keys}

    def _message(self, message_id, chat):
        kind = "group" if chat < 0 else "private"
        return {"message_id": message_id, "date": int(time.time()), "chat": {"id": chat, "type": kind}}

    def _describe(self, shown):
        return self._message(shown.id, shown.chat) | {"from": self.api_getMe(), "text": shown.text}


def _user(user_id):
    return {"id": user_id, "is_bot": False, "first_name": f"User {user_id}"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError, HangUp):
            super().handle()

    def do_POST(self):
        token, _, method = unquote(self.path).removeprefix("/bot").partition("/")
        try:
            status, body = 200, {"ok": True, "result": self.server.fake.call(token, method, self._read())}
        except Refusal as refusal:
            status, body = refusal.status, refusal.body
        encoded = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(encoded)))
        self.end_headers()
        self.wfile.write(encoded)

    def _read(self):
        length, kind = int(self.headers.get("Content-Length", 0)), self.headers.get("Content-Type", "")
        if len(body := self.rfile.read(length)) < length:
            raise HangUp
        if not kind.startswith("multipart/"):
            return dict(parse_qsl(body.decode(), keep_blank_values=True))
        form = email.message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + body, policy=email.policy.HTTP)
        fields = {}
        for part in form.iter_parts():
            name, value = part.get_param("name", header="content-disposition"), part.get_payload(decode=True).decode()
            fields[name] = (part.get_filename(), value) if part.get_filename() else value
        return fields

    def log_message(self, *_):
        pass
