"""What the folder has a use for: just enough of a look to choose the tools to offer."""

import os
from collections import Counter

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Occasion
from dagrep.tools.history.repository import repositories
from dagrep.tools.scope.walk import Walker

# A count, not a time, so that the same tree always gives the same prompt.
MAX_ENTRIES = 5_000


def occasion(call: Call, question: str) -> Occasion:
    suffixes: Counter[str] = Counter()
    entries = 0
    with call.sandbox.opener() as opener:
        for listing in Walker(Collector(call), opener).walk(""):
            suffixes.update(os.path.splitext(name)[1].lower() for name in listing.files)
            if (entries := entries + len(listing.files) + 1) > MAX_ENTRIES:
                break
    return Occasion(question, suffixes, has_history=bool(repositories(call)))
