"""Real git repositories: made by hand, or generated from a seed. And what git says of them."""

import os
import random
import re
import subprocess
from collections import Counter

ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{role}_NAME": "Ada" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "ada@example.com" for role in ("AUTHOR", "COMMITTER")},
}
AUTHORS = ["Ada <ada@example.com>", "Björn Ek <ek@example.com>", "bot[bot] <bot@example.com>"]


def git(folder, *words, input=None, **env):
    command = [
        "git",
        "-c",
        "core.quotePath=false",
        "-c",
        "protocol.file.allow=always",
        *map(str, words),
    ]
    ran = subprocess.run(command, cwd=folder, env=ENV | env, input=input, capture_output=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.decode(errors="replace")


def commit(folder, subject, date="2024-01-01T12:00:00+00:00", author="Ada"):
    """All that is in the folder. Returns the id as rows give it."""
    if not (folder / ".git").exists():
        git(folder, "init", "-qb", "main")
    git(folder, "add", "-Af")
    dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    git(folder, "commit", "-qm", subject, GIT_AUTHOR_NAME=author, **dates)
    return git(folder, "rev-parse", "HEAD")[:10]


def generate(folder, seed, commits, files=8):
    """Edits, new and deleted files, renames, a binary file, and side branches that are merged."""
    chance, stream = random.Random(seed), []

    def lines(count):
        common = ["", "    pass", "    return None"]
        return [
            chance.choice(common) if chance.random() < 0.2 else f"    x = {chance.random()}"
            for _ in range(count)
        ]

    def new_name():
        return f"{chance.choice(['', 'src/', 'src/deep/', 'docs é/'])}f{chance.randrange(10**6)}.py"

    def changed(tree):
        tree = dict(tree)
        for name in chance.sample(sorted(tree), chance.randint(1, 2)):
            text, roll = list(tree[name]), chance.random()
            start = chance.randrange(len(text))
            text[start : start + chance.randrange(3)] = [
                f"def f{chance.random()}():",
                *lines(chance.randrange(2)),
            ]
            tree[name] = text
            if roll < 0.05 and name != "main.py":
                tree[new_name()] = tree.pop(name)
            elif roll < 0.08 and name != "main.py" and len(tree) > 3:
                del tree[name]
            elif roll < 0.11:
                tree[new_name()] = lines(30)
        return tree

    def write(mark, tree, parents, before):
        time, who = 1_700_000_000 + mark * 3_600, chance.choice(AUTHORS)
        message = f"Change {mark}\n\nBecause of bug {mark % 7}.\n".encode()
        zone = chance.choice(["+0000", "-0700", "+0530"])
        head = f"commit refs/heads/main\nmark :{mark}\nauthor {who} {time - 99} {zone}\n"
        stream.append(
            f"{head}committer {who} {time} +0000\ndata {len(message)}\n".encode() + message
        )
        stream.extend(
            f"{word} :{each}\n".encode()
            for word, each in zip(("from", "merge"), parents, strict=False)
        )
        stream.extend(f"D {name}\n".encode() for name in before.keys() - tree.keys())
        written = {
            name: "\n".join(text) + "\n"
            for name, text in tree.items()
            if text is not before.get(name)
        }
        for name, text in (written | ({"logo.bin": f"\0{mark}"} if mark % 17 == 1 else {})).items():
            stream.append(f"M 644 inline {name}\ndata {len(text)}\n{text}\n".encode())

    tree = {name: lines(30) for name in ("main.py", *(new_name() for _ in range(files)))}
    write(1, tree, (), {})
    mark = 1
    while mark < commits:
        ours = changed(tree)
        write(mark + 1, ours, (mark,), tree)
        if chance.random() < 0.15 and mark + 3 <= commits:
            theirs = changed(tree)
            write(mark + 2, theirs, (mark,), tree)
            merged = ours | {
                name: text for name, text in theirs.items() if text is not tree.get(name)
            }
            write(mark + 3, merged, (mark + 1, mark + 2), ours)
            mark, ours = mark + 2, merged
        mark, tree = mark + 1, ours
    git(folder, "init", "-qb", "main")
    git(folder, "fast-import", "--quiet", input=b"".join(stream))
    git(folder, "reset", "-q", "--hard")


# What git says, in the form of rows

_FORMAT = ("--format=%x01%H%x00%ad%x00%aN%x00%s", "--date=format:%Y-%m-%dT%H:%M:%S")


def git_log(folder, *words):
    found = (line[1:].split("\0") for line in git(folder, "log", *_FORMAT, *words).split("\n"))
    return [(each[0][:10], *each[1:]) for each in found if len(each) == 4]


def git_numstat(folder, *words):
    found = set()
    for entry in git(folder, "log", "--format=%x01%H", "--numstat", "-z", *words).split("\1")[1:]:
        for added, removed, path in re.findall(r"(\d+|-)\t(\d+|-)\t(?:\0[^\0]+\0)?([^\0]+)", entry):
            found.add((entry[:10], path, *(None if n == "-" else int(n) for n in (added, removed))))
    return found


def git_blame(folder, path):
    ids = re.findall(
        r"^([0-9a-f]{40}) \d+ \d+", git(folder, "blame", "--porcelain", "--", path), re.M
    )
    return [id[:10] if id.strip("0") else None for id in ids]


def git_diff(folder, *words):
    found, paths, numbers = Counter(), {}, {}
    for line in git(
        folder, "diff", "--output-indicator-old=<", "--output-indicator-new=>", *words
    ).split("\n"):
        if line.startswith(("--- ", "+++ ")):
            paths["<" if line[0] == "-" else ">"] = line[6:].removesuffix("\t")
        elif hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            numbers = {"<": int(hunk[1]), ">": int(hunk[2])}
        elif line[:1] in ("<", ">", " "):
            if (sign := line[0]) != " ":
                found[
                    paths[sign], numbers[sign], "removed" if sign == "<" else "added", line[1:]
                ] += 1
            numbers = {side: n + (sign in (side, " ")) for side, n in numbers.items()}
    return set(found)


def values(result, *columns):
    return [tuple(row[name] for name in columns or result.columns) for row in result.rows]
