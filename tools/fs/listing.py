"""What a walk finds in one folder."""

import os
from dataclasses import dataclass, field

from dagrep.tools.fs import ignore


@dataclass(slots=True)
class Listing:
    """The names in one folder, in no order. The calls of a round share it, so none changes it."""

    prefix: str  # `a/b/`, or empty for the root
    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    special: list[str] = field(default_factory=list)  # FIFOs, sockets and devices
    # Names that the rules took out of the lists above. A folder's ends with `/`.
    withheld: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    # False when `files` is a selection, and not all that the rules let through.
    whole: bool = True
    is_packed: bool = False  # it is inside an archive or a mail

    def add(self, entries: list[os.DirEntry[str]]) -> None:
        files = [entry.name for entry in entries if entry.is_file(follow_symlinks=False)]
        self.files += files
        if len(files) == len(entries):  # as in most folders
            return
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                self.folders.append(entry.name)
            elif not entry.is_file(follow_symlinks=False):
                (self.links if entry.is_symlink() else self.special).append(entry.name)

    def names(self) -> list[str]:
        return self.files + self.folders + self.links + self.special

    def take(self, names: set[str]) -> list[str]:
        """Remove these names, and return them."""
        folders = set(self.folders)
        for kind in (self.files, self.folders, self.links, self.special):
            kind[:] = [name for name in kind if name not in names]
        return [f"{name}/" if name in folders else name for name in names]


# A folder's listing, and the ignore rules in force inside it.
Visited = tuple[Listing, ignore.Rules]
