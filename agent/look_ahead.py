"""A first look that starts before its question does, while the command is still importing.

Imports hold the interpreter, but a look spends most of its time waiting for ripgrep and parsers.
The model is not known yet, so the profile is a guess, and a wrong guess costs only the head start.
"""

from concurrent.futures import ThreadPoolExecutor

from dagrep.agent.profile import Look, Profile
from dagrep.tools.call.call import Call


class LookAhead:
    def __init__(self, profile: Profile, call: Call, question: str) -> None:
        self._inputs = _inputs(profile, call, question, "")
        self.stop = call.stop
        thread = ThreadPoolExecutor(1)
        self._look = thread.submit(profile.look, call, question)
        thread.shutdown(wait=False)

    def look(self, profile: Profile, call: Call, question: str, earlier: str) -> Look:
        """Blocking. The same as `profile.look` would give."""
        if _inputs(profile, call, question, earlier) != self._inputs:
            self.stop()
            return profile.look(call, question, earlier)
        with call.stopping(self.stop):
            return self._look.result()


def _inputs(profile: Profile, call: Call, question: str, earlier: str) -> tuple[object, ...]:
    """All that a look depends on."""
    budgets = profile.map_chars, profile.first_look_tokens
    return type(profile), budgets, call.sandbox, call.limits, question, earlier
