"""Narrowing a walk's listings to the names that globs ask for."""

from collections.abc import Iterable

from dagrep.tools.fs.globs import Globs
from dagrep.tools.fs.listing import Listing


class Selection:
    """Globs, of which one that starts with `!` excludes."""

    def __init__(self, patterns: Iterable[str], *, contents: bool) -> None:
        """With `contents`, a glob that matches a folder selects all that is in it."""
        patterns = list(patterns)
        self._wanted = Globs(glob for glob in patterns if not glob.startswith("!"))
        self._unwanted = Globs(glob[1:] for glob in patterns if glob.startswith("!"))
        self._contents = contents

    def narrow(self, listing: Listing, bases: Iterable[str]) -> Listing:
        """`bases` are the prefixes of the folders that a glob with `/` may start from."""
        prefixes = {listing.prefix[len(base) :] for base in bases}
        return Listing(
            listing.prefix,
            files=self._keep(prefixes, listing.files),
            folders=self._keep(prefixes, listing.folders, folders=True),
            links=self._keep(prefixes, listing.links),
            special=self._keep(prefixes, listing.special),
            withheld=self._keep_skipped(prefixes, listing.withheld),
            ignored=self._keep_skipped(prefixes, listing.ignored),
            whole=False,
        )

    def _keep(self, prefixes: set[str], names: list[str], *, folders: bool = False) -> list[str]:
        if not names:
            return []
        select = self._wanted.covered if self._contents else self._wanted.among
        wanted = set() if self._wanted or not self._unwanted else set(names)
        for prefix in prefixes:
            wanted |= select(prefix, names, folders=folders)
        for prefix in prefixes if self._unwanted else ():
            wanted -= self._unwanted.covered(prefix, wanted, folders=folders)
        return list(wanted)

    def _keep_skipped(self, prefixes: set[str], names: list[str]) -> list[str]:
        """A skipped folder may hold anything, so it is always worth a mention."""
        if not names:
            return []
        folders = [name for name in names if name.endswith("/")]
        return folders + self._keep(prefixes, [name for name in names if not name.endswith("/")])
