"""One scripted server on loopback that speaks each provider's wire format, as its SDK has it."""

import base64
import json
from dataclasses import dataclass

from support.mock_openai import Handler, MockOpenAI, Refusal

SIGNATURE = base64.b64encode(b"signed \xff thought").decode()


@dataclass
class Say:
    """A reply in no provider's format. `ending` is the provider's own word; "" sends none."""

    text: str = ""
    thinking: str = ""
    # Each a name and its arguments.
    calls: tuple = ()
    ending: str | None = None
    refusal: str = ""
    # Seconds of nothing but keep-alives, before the reply.
    wait: float = 0
    # Tokens: all of the input and output, and the parts of them that were cached or reasoning.
    usage: tuple = (5000, 50, 3000, 20)

    def ends(self, good, after_calls=None):
        return (after_calls or good if self.calls else good) if self.ending is None else self.ending

    @property
    def halves(self):
        middle = len(self.text) // 2
        return [half for half in (self.text[:middle], self.text[middle:]) if half]


def chat(say, request):
    """OpenAI's chat completions, and what the servers that copy it add."""
    kind = request["_path"].split("/")[1]

    def chunk(finish=None, **delta):
        choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": finish}
        return {"id": "1", "object": "chat.completion.chunk", "model": "m", "choices": [choice]}

    for word in say.thinking.split(" ") if say.thinking else ():
        if kind == "openrouter":
            detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
            yield chunk(reasoning=f"{word} ", reasoning_details=[detail | {"text": f"{word} "}])
        elif kind in ("deepseek", "llamacpp", "vllm"):
            yield chunk(**{"reasoning" if kind == "vllm" else "reasoning_content": f"{word} "})
    if say.thinking and kind == "openrouter":
        yield chunk(reasoning_details=[detail | {"signature": SIGNATURE}])
    yield from (chunk(content=half) for half in say.halves)
    yield from (chunk(refusal=letter) for letter in say.refusal)
    for index, (name, args) in enumerate(say.calls):
        function = {"name": name, "arguments": json.dumps(args)}
        call = {"index": index, "id": f"call_{index}", "type": "function", "function": function}
        if kind == "gemini_compatible":
            del call["index"]
            if not index:
                call["extra_content"] = {"google": {"thought_signature": SIGNATURE}}
        yield chunk(tool_calls=[call])
    if ending := say.ends("stop", "tool_calls"):
        # OpenRouter says it again, with the usage.
        yield from [chunk(ending)] * (2 if kind == "openrouter" else 1)
    read, written, cached, reasoning = say.usage
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    usage["completion_tokens_details"] = {"reasoning_tokens": reasoning}
    if kind == "deepseek":
        usage["prompt_cache_hit_tokens"] = cached
    else:
        usage["prompt_tokens_details"] = {"cached_tokens": cached}
    yield {"id": "1", "choices": [], "usage": usage}


def responses(say, request):
    whole = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "output": []}
    whole |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    yield {"type": "response.created", "response": whole | {"status": "in_progress"}}
    items = []
    if say.thinking:
        items += [
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}
        ]
    if say.text or say.refusal:
        part = {"type": "output_text", "text": say.text, "annotations": []}
        part = {"type": "refusal", "refusal": say.refusal} if say.refusal else part
        message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
        items += [message | {"content": [part]}]
    for n, (name, args) in enumerate(say.calls):
        call = {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}", "name": name}
        items += [call | {"arguments": json.dumps(args)}]
    for index, item in enumerate(items):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        if item["type"] == "message":
            place = {"item_id": item["id"], "output_index": index, "content_index": 0}
            for half in say.halves:
                yield {"type": "response.output_text.delta", "delta": half, **place}
            if say.refusal:
                yield {"type": "response.refusal.done", "refusal": say.refusal, **place}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    read, written, cached, reasoning = say.usage
    usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    usage["input_tokens_details"] = {"cached_tokens": cached}
    usage["output_tokens_details"] = {"reasoning_tokens": reasoning}
    whole |= {"output": items, "usage": usage, "status": "completed"}
    if say.ending:
        whole |= {"status": "incomplete", "incomplete_details": {"reason": say.ending}}
    if say.ending != "":
        yield {"type": f"response.{whole['status']}", "response": whole}


def anthropic(say, request):
    read, written, cached, reasoning = say.usage
    usage = {"input_tokens": read - cached - 100, "cache_read_input_tokens": cached}
    usage |= {"cache_creation_input_tokens": 100, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    blocks = []
    if say.thinking:
        deltas = [
            {"type": "thinking_delta", "thinking": say.thinking},
            {"type": "signature_delta", "signature": SIGNATURE},
        ]
        blocks += [({"type": "thinking", "thinking": "", "signature": ""}, deltas)]
    if say.text:
        deltas = [{"type": "text_delta", "text": half} for half in say.halves]
        blocks += [({"type": "text", "text": ""}, deltas)]
    for n, (name, args) in enumerate(say.calls):
        deltas = [{"type": "input_json_delta", "partial_json": json.dumps(args)}]
        blocks += [({"type": "tool_use", "id": f"toolu_{n}", "name": name, "input": {}}, deltas)]
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    if ending := say.ends("end_turn", "tool_use"):
        usage |= {"output_tokens": written, "output_tokens_details": {"thinking_tokens": reasoning}}
        yield {"type": "message_delta", "delta": {"stop_reason": ending}, "usage": usage}
        yield {"type": "message_stop"}


def gemini(say, request):
    if say.refusal:
        yield {"promptFeedback": {"blockReason": say.refusal}}
        return
    parts = [{"text": say.thinking, "thought": True}] if say.thinking else []
    parts += [{"text": half} for half in say.halves]
    for n, (name, args) in enumerate(say.calls):
        signed = {"thoughtSignature": SIGNATURE} if n == 0 else {}
        parts += [{"functionCall": {"name": name, "args": args}, **signed}]
    read, written, cached, reasoning = say.usage
    for n, part in enumerate(parts or [{"text": ""}], 1):
        candidate, last = {"content": {"role": "model", "parts": [part]}}, n >= len(parts)
        if last and (ending := say.ends("STOP")):
            candidate["finishReason"] = ending
        usage = {"promptTokenCount": read, "cachedContentTokenCount": cached}
        usage["thoughtsTokenCount"] = reasoning
        usage["candidatesTokenCount"] = written - reasoning if last else n
        yield {
            "candidates": [candidate],
            "usageMetadata": usage,
            "modelVersion": "gemini-3.8-flash",
        }


def ollama(say, request):
    def line(**message):
        message = {"role": "assistant", "content": "", **message}
        return {"model": request["model"], "message": message, "done": False}

    if say.thinking:
        yield line(thinking=say.thinking)
    yield from (line(content=half) for half in say.halves)
    for name, args in say.calls:
        yield line(tool_calls=[{"function": {"name": name, "arguments": args}}])
    if ending := say.ends("stop"):
        counts = {"prompt_eval_count": say.usage[0], "eval_count": say.usage[1]}
        yield line() | counts | {"done": True, "done_reason": ending}


# By a part of the path: the events of a reply, and a keep-alive.
WIRES = {
    "/chat/completions": (chat, ": PROCESSING\n\n"),
    "/responses": (responses, ": keep-alive\n\n"),
    "/v1/messages": (anthropic, 'event: ping\ndata: {"type": "ping"}\n\n'),
    ":streamGenerateContent": (gemini, ""),
    "/api/chat": (ollama, ""),
}
# The variables that a user of each would set. A value that starts with / is a path on the mock.
VARIABLES = {
    "openai": {"OPENAI_API_KEY": "the-secret", "OPENAI_BASE_URL": "/openai/v1"},
    "azure": {
        "AZURE_OPENAI_API_KEY": "the-secret",
        "AZURE_OPENAI_ENDPOINT": "/azure",
        "AZURE_OPENAI_DEPLOYMENT": "prod",
    },
    "anthropic": {"ANTHROPIC_API_KEY": "the-secret", "ANTHROPIC_BASE_URL": "/anthropic"},
    "gemini": {"GEMINI_API_KEY": "the-secret", "GOOGLE_GEMINI_BASE_URL": "/gemini"},
    "openrouter": {"OPENROUTER_API_KEY": "the-secret", "OPENROUTER_API_BASE": "/openrouter/v1"},
    "deepseek": {"DEEPSEEK_API_KEY": "the-secret", "DEEPSEEK_API_BASE": "/deepseek/v1"},
    "ollama": {"OLLAMA_HOST": "/ollama"},
    "vllm": {"OPENAI_BASE_URL": "/vllm/v1"},
    "llamacpp": {"OPENAI_BASE_URL": "/llamacpp/v1"},
    "gemini_compatible": {"OPENAI_BASE_URL": "/gemini_compatible/v1"},
}


class MockProviders(MockOpenAI):
    """The first part of a path says whose variant of a format it speaks."""

    def __init__(self):
        super().__init__(_Handler)
        self.address = self._server.server_address
        self.root = self.url.removesuffix("/v1")
        # What Ollama's /api/show says of each model that it has.
        self.about = {
            "capabilities": ["completion", "tools", "thinking"],
            "model_info": {"general.architecture": "qwen3", "qwen3.context_length": 40_960},
        }

    def variables(self, provider):
        return {k: self.root + v if v[0] == "/" else v for k, v in VARIABLES[provider].items()}

    def reply_to(self, request):
        with self._lock:
            self.requests.append(request)
            reply = self.script.pop(0) if self.script else self.respond
        reply = reply(request) if callable(reply) else reply
        return Say(reply) if isinstance(reply, str) else reply


class _Handler(Handler):
    def do_GET(self):
        if not self.path.endswith("/api/tags"):
            return super().do_GET()
        return self._json(200, {"models": [{"model": name} for name in self.server.mock.models]})

    def do_POST(self):
        mock = self.server.mock
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request |= {"_path": self.path, "_headers": {k.lower(): v for k, v in self.headers.items()}}
        if self.path.endswith("/api/show"):
            known = request["model"] in mock.models
            return self._json(*((200, mock.about) if known else (404, {"error": "not found"})))
        wire, keep_alive = next(pair for part, pair in WIRES.items() if part in self.path)
        reply = mock.reply_to(request)
        if isinstance(reply, Refusal):
            error = {"message": reply.message, **reply.fields}
            bodies = {
                anthropic: {"type": "error", "error": {"type": "api_error", **error}},
                gemini: {"error": {"code": reply.status, "status": "UNKNOWN", **error}},
                ollama: {"error": reply.message},
            }
            return self._json(reply.status, bodies.get(wire, {"error": error}), reply.headers)
        self.send_response(200)
        kind = "application/x-ndjson" if wire is ollama else "text/event-stream"
        self.send_header("Content-Type", kind)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for _ in range(round(reply.wait / 0.05)):
            if keep_alive:
                self._chunk(keep_alive.encode())
            mock.stopping.wait(0.05)
        for event in wire(reply, request):
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = json.dumps(event)
            self._chunk((f"{data}\n" if wire is ollama else f"{name}data: {data}\n\n").encode())
        if wire is chat:
            self._chunk(b"data: [DONE]\n\n")
        return self._chunk(b"")
