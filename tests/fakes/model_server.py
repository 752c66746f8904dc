"""A strict stand-in for the model providers, on loopback.

It speaks Messages, Responses and Chat Completions, refuses what the real APIs refuse, and keeps its own bill.
A token is four bytes.
"""

import threading
import weakref
from collections import deque
from decimal import Decimal
from socketserver import ThreadingTCPServer

from tests.fakes.model_http import OLLAMA, Handler, hang_up
from tests.fakes.model_steps import Step, call, calls, drop, fail, fail_midway, hang, raw_call, say
from tests.fakes.model_wire import Answer, Rejection, Seen, Tokens, count_tokens, new_id, split

__all__ = ["FakeModelServer", "Seen", "Step", "call", "calls", "drop", "fail", "fail_midway", "hang", "raw_call", "say"]

LEAST_CACHED = 1024
PATHS = {"anthropic": "", "openai": "/v1", "openai_compatible": "/v1", "ollama": OLLAMA}


class _Listener(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 512

    def __init__(self, fake):
        super().__init__(("127.0.0.1", 0), Handler)
        self.fake = fake
        self.connections = weakref.WeakSet()

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)


class FakeModelServer:
    """`requests` holds the valid requests, and `rejections` the message of every error status sent.

    Any model name is served but those in `unknown_models`. `abandoned` is set once a client hangs up midway.
    """

    def __init__(self, *, api_key="fake-key-0123456789abcdef", context_window=1_000_000):
        self.api_key = api_key
        self.context_window = context_window
        self.models = ["claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5", "gpt-6.2-sol", "fake-model"]
        self.unknown_models = {"opus", "sonnet", "haiku"}
        self.requests = []
        self.rejections = []
        self.billed = Tokens()
        self.abandoned = threading.Event()
        self.loaded = set()
        self._steps = deque()
        self._responder = None
        self._crashes = []
        self._cached = set()
        self._lock = threading.Lock()

    def __enter__(self):
        self._listener = _Listener(self)
        self.url = f"http://127.0.0.1:{self._listener.server_address[1]}"
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._listener.shutdown()
        self._listener.server_close()
        for connection in list(self._listener.connections):
            hang_up(connection)
        if self._crashes:
            raise self._crashes[0]

    def provider(self, kind="anthropic"):
        """The body for POST /api/providers."""
        key = "" if kind == "ollama" else self.api_key
        return {"name": f"fake-{kind}", "kind": kind, "base_url": self.url + PATHS[kind], "api_key": key}

    def script(self, *steps):
        """Queue answers, which are given in order and before the responder is asked."""
        self._steps.extend(steps)

    def respond(self, responder):
        """Answer with `responder(seen)`, which is called from many threads."""
        self._responder = responder
        return responder

    def dollars(self, input_price, output_price, *, cache_read=None, cache_write=None):
        """The bill so far, at prices per million tokens. Cached tokens cost as much as input unless priced."""
        prices = {"input": input_price, "output": output_price, "cache_read": cache_read, "cache_write": cache_write}
        with self._lock:
            total = sum(
                getattr(self.billed, name) * Decimal(str(input_price if price is None else price))
                for name, price in prices.items()
            )
        return total / 1_000_000

    def accept(self, wire, seen, *, cuts_silently):
        """Decide the answer and bill all of it at once, so that a client that hangs up still pays."""
        self._check_model(seen.model)
        if seen.tokens > self.context_window and not cuts_silently:
            raise wire.too_long(seen.tokens, self.context_window)
        step = self._next_step(seen)
        if step.status != 200:
            raise Rejection(step.error, step.status, step.error_type, step.headers)
        with self._lock:
            answer = _fit(step, seen, self._count_prompt(seen, *wire.caching(seen)))
            for name, count in vars(answer.usage).items():
                setattr(self.billed, name, getattr(self.billed, name) + count)
        return step, answer

    def try_prompt(self, body):
        """Ollama's own chat call, as far as it loads a model and measures a prompt."""
        self._check_model(body["model"])
        self.loaded.add(body["model"] if ":" in body["model"] else f"{body['model']}:latest")
        tokens = sum(count_tokens(message["content"]) for message in body["messages"])
        if tokens > self.context_window and body.get("truncate") is False:
            raise Rejection("the input length exceeds the context length")
        return {"done": True, "prompt_eval_count": min(tokens, self.context_window)}

    def _check_model(self, model):
        if model in self.unknown_models:
            raise Rejection(f"The model `{model}` does not exist.", 404)

    def _next_step(self, seen):
        with self._lock:
            self.requests.append(seen)
            if self._steps:
                return self._steps.popleft()
        if not self._responder:
            return fail(400, "The fake model has no answer left in its script.")
        try:
            return self._responder(seen)
        except Exception as crash:
            self._crashes.append(crash)
            return fail(400, f"The test's responder raised {crash!r}.")

    def _count_prompt(self, seen, caches, bills_writes):
        total = read = 0
        prefix = hash((seen.wire, seen.model))
        for piece in seen.pieces:
            total += count_tokens(piece)
            prefix = hash((prefix, piece))
            if caches and total >= LEAST_CACHED:
                read = total if prefix in self._cached else read
                self._cached.add(prefix)
        written = total - read if bills_writes and total >= LEAST_CACHED else 0
        return Tokens(total - read - written, read, written)


def _fit(step, seen, usage):
    """Apply the output limit, which keeps a share of the text and leaves the last call half written."""
    written = step.reasoning + step.text + "".join(name + arguments for name, arguments in step.calls)
    wanted = count_tokens(written) if step.output_tokens is None else step.output_tokens
    usage.output = wanted if seen.max_output is None else min(wanted, seen.max_output)
    made = [(new_id("call"), name, arguments) for name, arguments in step.calls]
    chunks = step.chunks if isinstance(step.chunks, list) else split(step.text, step.chunks)
    if cut := usage.output < wanted:
        chunks = split(step.text[: len(step.text) * usage.output // wanted], len(chunks) or 1)
        made[-1:] = [(call_id, name, text[: len(text) // 2]) for call_id, name, text in made[-1:]]
    return Answer(seen, chunks, made, step.reasoning, cut, usage, step.report_usage)
