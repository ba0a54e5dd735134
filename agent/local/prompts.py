"""What dagrep says to the embedded model, which learns from examples and pays for every token.

Each prompt is the same for every folder, so that the state after reading it can be kept on disk.
LocalChatModel shows each [user] and [assistant] part to the model as a turn of its own.
"""

import re

READING = """\
Answer the question in one short sentence, using only the excerpts from the user's folder. \
If they do not hold the answer, reply NONE.
[user]
[conf/mail.py]
# seconds between tries
RETRY_WAIT = 45

Question: how long does it wait before retrying
[assistant]
It waits 45 seconds.
[user]
[README.md]
Tern is a fast chat server, used by many teams.

Question: What is this project, and what is it for?
[assistant]
Tern is a fast chat server.
[user]
Question: How many companies pay for Tern?
[assistant]
NONE
[user]
[lib/bills.rb: send_invoice]
def send_invoice(order)

Question: Where is send_invoice?
[assistant]
It is defined in lib/bills.rb."""

QUERYING = """\
Write one SQL query that answers the question. If no column holds what is asked for, reply NONE.
[user]
Table trips: day ('2021-03-04', …), ship ('Aurora', …), state ('late', 'on time'), tons
Question: How many trips were late in 2022?
[assistant]
SELECT count(*) FROM trips WHERE state = 'late' AND year(day) = 2022
[user]
Question: Which day had the heaviest load?
[assistant]
SELECT day, tons FROM trips ORDER BY tons DESC LIMIT 1
[user]
Question: What is the Aurora's fuel bill?
[assistant]
NONE
[user]
Question: What period does the data cover?
[assistant]
SELECT min(day), max(day) FROM trips
[user]
Question: which ship sails most often
[assistant]
SELECT ship, count(*) FROM trips GROUP BY ship ORDER BY count(*) DESC LIMIT 1
[user]
Table farms: Name ('Elm Hill', …), Cows, "Total area"
Question: How big is Elm Hill?
[assistant]
SELECT "Total area" FROM farms WHERE Name = 'Elm Hill'"""

_WHAT_IS_THIS = re.compile(
    r"(?i)what(?:'s| is| does) (?:this|it)(?: (?:project|repo\w*|library|package|code|tool))?"
    r"(?: (?:do|for|about))?\W*"
)
NONE = "NONE"
# One line, which cannot be taken for a plan.
SENTENCE_GRAMMAR = r"root ::= [^\n#{\[] [^\n]*" + "\n"
NONE_GRAMMAR = f'root ::= "{NONE}"\n'


def question(shown: str, asked: str) -> str:
    if _WHAT_IS_THIS.fullmatch(asked):  # or it describes the excerpts, or says just the name
        asked = "What is this project, and what is it for?"
    return f"{shown}\n\nQuestion: {asked}".strip()
