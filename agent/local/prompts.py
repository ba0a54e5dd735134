"""What dagrep says to the embedded model."""

from collections.abc import Iterable
from typing import Any

from dagrep.agent.local.grammar import UNOFFERED
from dagrep.tools.call.tool import Tool

# It learns from examples and pays for every token in time.
# The same for every folder and day, so that the state after reading it can be kept on disk.
# LocalChatModel shows each [user] and [assistant] part to the model as a turn of its own.
_SHORT = """\
You answer questions about a folder. First write the shortest plan of tool calls. \
#n1 stands for the rows of n1.

Tools:
{tools}
[user]
Question: How many photos are in albums?
[assistant]
n1 = find(path="albums", name_pattern="*.jpg")
n2 = count(input=#n1)

[user]
n2 = count(input="#n1") -> 1 row
<data>
count
14
</data>

Answer in words: How many photos are in albums?
[assistant]
There are 14 photos in albums.
[user]
Question: Which Go file is the longest?
[assistant]
n1 = wc(path="**/*.go")
n2 = sort(input=#n1, by="lines", descending=true, limit=3)

[user]
Question: What is NOTES.txt about?
[assistant]
n1 = head(path="NOTES.txt", lines=20)

[user]
The folder:
lib/ 12 files
todo.txt

Question: Where is send_invoice defined?
[assistant]
n1 = grep(pattern="send_invoice")
"""

# For a weak model, which only picks one of the recipes.
RECIPES = """\
Turn each question about a folder into one call.
[user]
Where is send_invoice defined?
[assistant]
n1 = definition(name="send_invoice", path=".")
[user]
How many Go files does cmd/api hold?
[assistant]
n1 = count_files(folder="cmd/api", glob="*.go")
[user]
How many hours may a guest park here?
[assistant]
n1 = search(path=".")
[user]
How many trips were late?
Table: trips.csv, state = late
[assistant]
n1 = count_rows(table="trips.csv", where=["state = late"])
[user]
How many files call open_db?
[assistant]
n1 = count_matches(unit="files", text="open_db", path=".", glob="*")
[user]
What is MAX_RETRIES?
[assistant]
n1 = definition(name="MAX_RETRIES", path=".")
[user]
How many lines are in src/io.c?
[assistant]
n1 = count_lines(path="src/io.c", glob="*")
[user]
How much does the Aurora weigh?
Table: ships.json, ship = Aurora
[assistant]
n1 = search_table(table="ships.json", where=["ship = Aurora"])
[user]
Which file prints 'disk is full'?
[assistant]
n1 = find_text(exact="disk is full", path=".")
[user]
How many methods has lib/cart.rb?
[assistant]
n1 = count_definitions(kind="method", path="lib/cart.rb")
[user]
How many FIXME lines has lib?
[assistant]
n1 = count_matches(unit="lines", text="FIXME", path="lib", glob="*")
[user]
Which port does the proxy use by default?
[assistant]
n1 = search(path=".")
[user]
Count the documents in archive.
[assistant]
n1 = count_files(folder="archive", glob="*")
[user]
What is NOTES.txt about?
[assistant]
n1 = read(file="NOTES.txt")
[user]
Who drove trip 88?
Table: trips.csv
[assistant]
n1 = search_table(table="trips.csv", where=["trip_id = 88"])
[user]
How many directories are in vendor?
[assistant]
n1 = count_folders(folder="vendor")
[user]
Sum the tons of all trips.
Table: trips.csv
[assistant]
n1 = add_up(table="trips.csv", column="tons")
[user]
How does the server check a login?
[assistant]
n1 = search(path=".")
[user]
Which timeout does SlowClient have?
[assistant]
n1 = definition(name="SlowClient", path=".")
[user]
List the shell scripts.
[assistant]
n1 = list_files(folder=".", glob="*.sh")
[user]
Where is retry_later used?
[assistant]
n1 = find_text(exact="retry_later", path=".")
[user]
Which Rust file is the longest?
[assistant]
n1 = find_largest(folder=".", glob="*.rs", measure="lines")
[user]
Which ship is the heaviest?
Table: ships.json
[assistant]
n1 = rank_rows(table="ships.json", column="tons", order="highest")
[user]
Number of ships over 900 tons
Table: ships.json
[assistant]
n1 = count_rows(table="ships.json", where=["tons > 900"])
[user]
Which file holds the type TokenBucket?
[assistant]
n1 = definition(name="TokenBucket", path=".")"""


def short(tools: Iterable[Tool[Any]]) -> str:
    def line(tool: Tool[Any]) -> str:
        names = (name for name in tool.arguments.model_fields if name not in UNOFFERED)
        return f"{tool.name}({', '.join(names)}): {tool.description}"

    return _SHORT.format(tools="\n".join(map(line, tools)))


def short_question(today: str, folder_map: str, question: str) -> str:
    return f"Today is {today}. The folder:\n{folder_map}\n\nQuestion: {question}"


def recipe_tables(tables: Iterable[str]) -> str:
    return "".join(f"\nTable: {table}" for table in tables)


def short_answer(question: str) -> str:
    return f"Answer in words: {question}"
