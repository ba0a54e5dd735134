"""Asking about many parts of text in few calls, and asking again until each has its answer.

- Parts with the same text are one request, and a request that is cached makes no call.
- A call that fails, or is cut off, is made again in halves. So is one part that is too much.
- A part that a reply leaves out or gets wrong is asked about again, alone.
- When nothing but failures come back, the rest is given up.
"""

import asyncio
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dagrep.agent import prompts
from dagrep.agent.execute.actions import ActionContext
from dagrep.agent.execute.extract.fields import Field
from dagrep.agent.execute.extract.items import Part
from dagrep.agent.execute.extract.quotes import Claim, Finding, check
from dagrep.agent.execute.llm_tool import Asker
from dagrep.agent.execute.spending import Estimate
from dagrep.agent.retry import Failure
from dagrep.agent.tokens import estimate
from dagrep.tools.cache.call_cache import Stopwatch
from dagrep.tools.core.errors import ToolError

# Writing takes the time, so a batch is bounded by its reply, and several run at once.
_REPLY_TOKENS, _MOST_IN_A_BATCH = 1_000, 40
_TRIES_ALONE = 4
_HOPELESS = 30
_LEAST_LINES_TO_SPLIT = 8


# Where a piece starts and ends among the lines of its part, and what was claimed of it.
_Said = tuple[int, int, list[Claim]]


@dataclass(eq=False)
class _Request:
    part: Part
    text: str
    # How many parts have this text.
    parts: int = 0
    # What was said of the part, or of each piece that it had to be split into. This is cached.
    said: list[_Said] | None = None
    problem: str = ""


class Batches:
    def __init__(
        self, fields: Sequence[Field], many: bool, asker: Asker, context: ActionContext
    ) -> None:
        self._fields, self._many, self._asker, self._context = fields, many, asker, context
        window = asker.window or 10**9
        self._batch_tokens = min(context.settings.evidence_tokens, window // 3)
        # With `many`, the reply can be as long as the text.
        self.part_tokens = min(self._batch_tokens, 1_500) if many else self._batch_tokens
        self._requests: dict[str, _Request] = {}
        self._counts = Counter[str]()
        self._failures_in_a_row = 0
        self._given_up = ""

    @property
    def made_calls(self) -> bool:
        return self._counts["cached"] < self._counts["total"]

    async def settle(self, parts: Iterable[Part]) -> None:
        """Raises OverBudget before any call, if they would cost more than is allowed."""
        known = len(self._requests)
        for part in parts:
            text = part.text
            self._requests.setdefault(text, _Request(part, text)).parts += 1
        requests = [*self._requests.values()][known:]
        self._counts["total"] += sum(request.parts for request in requests)
        recalled = await self._asker.recall([request.text for request in requests])
        for request, said in zip(requests, recalled, strict=True):
            if said is not None:
                request.said = said
                self._counts.update(done=request.parts, cached=request.parts)
        batches = [*self._batched(request for request in requests if request.said is None)]
        if not known:
            self._context.spending.plan(self._estimate(batches), self._context.approved)
        self._report()
        await _together(map(self._ask_together, batches))

    def findings(self, part: Part) -> list[Finding] | str:
        """Or else why there are none."""
        request = self._requests[part.text]
        return request.problem if request.said is None else self._checked(request.said, part)

    # What shares a call

    def _batched(self, requests: Iterable[_Request]) -> Iterator[list[_Request]]:
        batch, read, written = list[_Request](), 0, 0
        for request in requests:
            reads, writes = self._tokens(request)
            full = read + reads > self._batch_tokens or written + writes > _REPLY_TOKENS
            if batch and (full or len(batch) == _MOST_IN_A_BATCH):
                yield batch
                batch, read, written = [], 0, 0
            batch.append(request)
            read, written = read + reads, written + writes
        if batch:
            yield batch

    def _tokens(self, request: _Request) -> tuple[int, int]:
        reads = estimate(request.text) + 10
        writes = 6 + sum(estimate(f.name) + (6 if f.is_judged else 16) for f in self._fields)
        return reads, max(writes, reads // 2) if self._many else writes

    def _estimate(self, batches: list[list[_Request]]) -> Estimate:
        tokens = [self._tokens(request) for batch in batches for request in batch]
        read = sum(reads for reads, _ in tokens) + len(batches) * estimate(self._asker.system)
        return Estimate(len(batches), read, sum(writes for _, writes in tokens))

    # Asking

    async def _ask_together(self, batch: list[_Request]) -> None:
        if len(batch) == 1:
            await self._ask_alone(batch[0])
            return
        watch = Stopwatch()
        try:
            said = await self._call(batch)
        except ToolError:
            middle = len(batch) // 2
            await _together(map(self._ask_together, (batch[:middle], batch[middle:])))
            return
        for request, claims in said.items():
            request.said = [(0, len(request.part.own), claims)]
        complaints = {request: self._complaint(request) for request in batch}
        complaints = {r: c for r, c in complaints.items() if c or r not in said}
        complaints = dict.fromkeys(self._odd_ones(said), "") | complaints
        await self._done([request for request in batch if request not in complaints], watch)
        await _together(self._ask_alone(*pair) for pair in complaints.items())

    async def _ask_alone(self, request: _Request, complaint: str = "") -> None:
        watch = Stopwatch()
        for _ in range(_TRIES_ALONE):
            try:
                claims = (await self._call([request], complaint))[request]
                request.said = [(0, len(request.part.own), claims)]
            except _TooMuch as error:
                request.problem = str(error)
                if len(request.part.own) >= _LEAST_LINES_TO_SPLIT:
                    await self._ask_in_halves(request)
                    break
                self._failed(error)
            except ToolError as error:
                request.problem = str(error)
            else:
                if complaint or not (complaint := self._complaint(request)):
                    break
        await self._done([request], watch)

    async def _ask_in_halves(self, request: _Request) -> None:
        halves = [_Request(part, part.text) for part in request.part.halves()]
        await _together(map(self._ask_alone, halves))
        first, second = halves
        request.problem = first.problem if first.said is None else second.problem
        if first.said is not None and second.said is not None:
            shift = len(first.part.own)
            request.said = first.said + [(a + shift, b + shift, c) for a, b, c in second.said]

    async def _call(
        self, batch: list[_Request], complaint: str = ""
    ) -> dict[_Request, list[Claim]]:
        """What the reply says of each request that it names. Raises ToolError if it names none."""
        from dagrep.agent.model.failures import Overflow

        def prompt() -> str:
            if self._given_up:
                raise ToolError(self._given_up)
            return prompts.extract_items([request.text for request in batch], complaint)

        try:
            reply = await self._asker.call(prompt)
            if reply.cut:
                raise _TooMuch("the model's reply was cut off")
            if not (said := self._read(reply.text, batch)):
                raise ToolError("the model's reply could not be read")
        except (Overflow, _TooMuch) as error:
            raise _TooMuch(str(error)) from error
        except (Failure, ToolError) as error:
            self._failed(error)
            raise ToolError(str(error)) from error
        self._failures_in_a_row = 0
        return said

    def _failed(self, error: Exception) -> None:
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= _HOPELESS:
            self._given_up = self._given_up or str(error)

    async def _done(self, requests: list[_Request], watch: Stopwatch) -> None:
        """Only what is wholly right is cached."""
        sound = [r for r in requests if r.said is not None and not self._complaint(r)]
        await self._asker.keep({request.text: request.said for request in sound}, watch)
        for request in requests:
            self._counts.update(done=request.parts, failed=request.parts * (request.said is None))
        self._report()

    def _report(self) -> None:
        if not self._given_up:
            counts = self._counts
            self._context.report(**{n: counts[n] for n in ("done", "total", "failed", "cached")})

    # Reading a reply

    def _read(self, reply: str, batch: list[_Request]) -> dict[_Request, list[Claim]]:
        by_number = {str(number): request for number, request in enumerate(batch, 1)}
        said: dict[_Request, list[list[Claim]]] = {}
        for line in _objects(reply):
            request = by_number.get(str(line.get("#", 1 if len(batch) == 1 else None)))
            things = line.get("rows") if self._many else [line]
            if request and isinstance(things, list):
                claims = [*filter(None, map(self._claim, things))]
                said.setdefault(request, []).extend([claims] if len(claims) == len(things) else [])
        # Two answers under one number cannot both be meant for it.
        return {r: own[0] for r, own in said.items() if own and own.count(own[0]) == len(own)}

    def _claim(self, thing: Any) -> Claim | None:
        """None if it has no field, or a stray name that may stand for one that it lacks."""
        if not isinstance(thing, dict):
            return None
        written = {name.lower(): value for name, value in thing.items() if name != "#"}
        names = [each.name for each in self._fields if each.name.lower() in written]
        is_whole = len(names) in (len(self._fields), len(written))
        return {n: thing.get(n, written[n.lower()]) for n in names} if is_whole else None

    def _checked(self, said: list[_Said], part: Part) -> list[Finding]:
        findings = []
        for start, stop, claims in said:
            piece = Part(part.item, part.own[start:stop])
            found = check(claims, self._fields, piece)
            findings += [each for each in found if not self._many or _belongs(each, piece)]
        return findings

    def _complaint(self, request: _Request) -> str:
        findings = self._checked(request.said or [], request.part)
        wrong = [f"{n}: {why}" for finding in findings for n, why in finding.unsupported.items()]
        return "; ".join(wrong[:10])

    def _odd_ones(self, said: dict[_Request, list[Claim]]) -> list[_Request]:
        """Those that lack what nearly all the others have. In a batch, a model overlooks things."""
        odd = []
        for name in (each.name for each in self._fields):
            lacking = [r for r, own in said.items() if all(c.get(name) is None for c in own)]
            odd += lacking if len(lacking) * 10 <= len(said) else []
        return odd


def _belongs(finding: Finding, part: Part) -> bool:
    """Neighbouring parts both see what stands near their border. It counts where it ends."""
    return max((last for _, last in finding.places.values()), default=part.own[0]) in part.own


class _TooMuch(ToolError):
    """The text or its reply did not fit."""


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects, whatever fences, brackets or words stand between them."""
    decoder, start = json.JSONDecoder(strict=False), text.find("{")
    while start >= 0:
        try:
            found, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            end = start + 1
        else:
            yield found
        start = text.find("{", end)


async def _together(work: Iterable[Any]) -> None:
    async with asyncio.TaskGroup() as group:
        for each in work:
            group.create_task(each)
