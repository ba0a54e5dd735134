"""What the first look shows for a question, and what it never shows."""

import openpyxl
import pytest

from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.cache.snapshot import Snapshot
from dagrep.tools.cache.store import Store
from dagrep.tools.look import reach, tables
from dagrep.tools.look.first_look import first_look
from dagrep.tools.look.masking import masked
from dagrep.tools.search import index
from dagrep.tools.tables.describe import describe_each

CART = """\
TAX_RATE = 0.2


def rounded(amount):
    return round(amount, 2)


class Cart:
    def add(self, item):
        self.items.append(item)

    @property
    def grand_total(self):
        return rounded(sum(self.items) * (1 + TAX_RATE))
"""
CODE = {
    "shop/cart.py": CART,
    "shop/views.py": "def checkout(cart):\n    return cart.grand_total\n",
    "tests/test_cart.py": "def grand_total():\n    pass\n",
    "README.md": "# Shop\n\n![badge](x.svg)\nSells things.\n",
    "pyproject.toml": '[project]\nrequires-python = ">=3.11"\n',
}
ORDERS = "order_id,customer_id,status,amount\n" + "".join(
    f"{n},c{n % 7},{('Shipped', 'On Hold')[n % 2]},{n}.5\n" for n in range(1, 201)
)


def look(folder, question, room=8_000, call=None, earlier=""):
    return first_look(call or folder.call(), question, room, earlier)


def text_of(folder, question, **options):
    return "\n\n".join(finding.text for finding in look(folder, question, **options))


def labels(folder, question, **options):
    return [finding.label for finding in look(folder, question, **options)]


# Code and prose


def test_a_name_brings_its_definition_its_uses_and_what_it_calls(folder):
    definition, uses, called = look(folder.write(CODE), "Who uses `grand_total`?")[:3]
    assert definition.text == (
        "## shop/cart.py Cart.grand_total, lines 12-14\n12:@property\n13:def grand_total(self):\n"
        "14:    return rounded(sum(self.items) * (1 + TAX_RATE))"
    )
    assert uses.text.splitlines() == [
        "## grand_total is on 3 lines of code, in 3 files. The rest:",
        "shop/views.py:2 in checkout: return cart.grand_total",
        "tests/test_cart.py:1 in grand_total: def grand_total():",
    ]
    assert called.text.startswith("## shop/cart.py rounded, lines 4-5")
    assert [origin[:3] for origin in definition.origins] == [("shop/cart.py", 12, 14)]


@pytest.mark.parametrize(
    ("question", "heading"),
    [
        ("What is TAX_RATE?", "TAX_RATE, lines 1-1"),
        ("What does Cart.add do?", "Cart.add, lines 9-10"),
        ("Explain the rounded function", "rounded, lines 4-5"),
        ("What is in a Cart?", "Cart, lines 8-14"),
    ],
)
def test_ways_to_name_a_definition(folder, question, heading):
    assert text_of(folder.write(CODE), question).startswith(f"## shop/cart.py {heading}\n")


def test_calls_are_followed_into_imported_files_while_they_match_the_question(folder):
    files = {
        "shop/orders.py": "from shop import pay\n\ndef place_order(rows):\n"
        "    rows.append(1)\n    return pay.charge_card(rows)\n",
        "shop/pay.py": "def charge_card(rows):\n    tidy_up(rows)\n    retry_declined(rows)\n\n"
        "def retry_declined(rows):\n    return 3\n\ndef tidy_up(rows):\n    pass\n\n"
        "def append(row):\n    pass\n",
        "old/pay.py": "def charge_card(rows):\n    pass\n",
    }
    found = look(folder.write(files), "How often does place_order retry when it is declined?")
    assert [each.text.partition(",")[0] for each in found if each.kind == "definition"] == [
        "## shop/orders.py place_order",
        "## shop/pay.py charge_card",
        "## shop/pay.py retry_declined",
    ]


def test_a_name_is_found_in_a_tree_too_large_to_rank(folder, monkeypatch):
    monkeypatch.setattr(reach, "MOST_FILES", 1)
    assert "Cart.grand_total, lines 12-14" in text_of(folder.write(CODE), "What is grand_total?")


def test_a_long_class_shows_the_member_that_matches_and_the_names_of_the_rest(folder):
    members = "".join(f"    def step{n}(self):\n" + "        x = 1\n" * 20 for n in range(20))
    folder.write({"a.py": f"class BigJob:\n{members}    def last(self):\n        retry()\n"})
    text = text_of(folder, "How does BigJob retry?", room=2_000)
    assert all(part in text for part in ("(in part)", "423:        retry()", "def step12(self)"))


def test_prose_gives_its_best_passage(folder):
    filler = "".join(f"# Part {n}\n\nThe tenant keeps the garden tidy.\n\n" for n in range(50))
    folder.write({"lease.md": f"{filler}# Ending\n\nThe notice period is 90 days.\n", "b.md": "x"})
    assert text_of(folder, "How long is the notice period?") == (
        "## lease.md Ending\n201:# Ending\n203:The notice period is 90 days."
    )


def test_a_short_question_gets_the_one_passage_with_its_subject(folder):
    folder.write({"rules.md": "Hotels are refunded up to 140.\n", "news.md": "A new desk.\n"})
    assert labels(folder, "How much may a hotel cost?") == ["rules.md"]
    assert labels(folder, "Which hotel chain owns the tallest tower?") == []


@pytest.mark.parametrize("question", ["What is the total fee?", "What do the fees add up to?"])
def test_a_table_is_shown_beside_prose_that_matches_better(folder, question):
    notes = {f"{name}.md": f"The total fee was agreed with {name}.\n" for name in "abcd"}
    assert "fees.csv" in labels(folder.write(notes | {"fees.csv": "who,fee\na,1\nb,2\n"}), question)


def test_a_saved_page_is_shown_without_its_markup(folder):
    page = f'<p><a href="{"x/" * 100}">Notice</a> period: <b>90</b>&nbsp;days</p>\n'
    assert text_of(folder.write({"terms.html": page}), "What is the notice period?").endswith(
        "1:Notice period: 90 days"
    )


@pytest.mark.parametrize("question", ["What is this?", "Which Python version does it need?"])
def test_a_question_about_the_whole_folder_gets_its_readme_and_manifest(folder, question):
    assert labels(folder.write(CODE), question) == ["README.md", "pyproject.toml"]


@pytest.mark.parametrize(
    "question",
    ["Hello", "What is 2+2?", "What is the capital of Peru?", "How many files has shop?"],
)
def test_nothing_is_shown_where_nothing_matches(folder, question):
    assert look(folder.write(CODE | {"orders.csv": ORDERS}), question) == []


def test_a_fact_of_the_folder_with_a_subject_of_its_own_gets_both(folder):
    folder.write(CODE | {"notes.md": "Install the printer with a cable.\n"})
    assert {"README.md", "notes.md"} <= set(labels(folder, "How do I install the printer?"))


def test_a_follow_up_leans_on_the_question_before_it(folder):
    folder.write({"orders.csv": ORDERS})
    assert labels(folder, "And for March?") == []
    assert labels(folder, "And for March?", earlier="How many orders?") == ["orders.csv"]


# Tables


def test_a_table_comes_with_its_types_its_count_and_the_values_of_a_column_that_has_few(folder):
    (found,) = look(folder.write({"orders.csv": ORDERS}), "How many orders wait?")
    assert found.text.splitlines() == [
        "## 'orders.csv': 200 rows, lines 1-201",
        "Columns: order_id integer, customer_id, status, amount number",
        '2: 1, "c1", "On Hold", 1.5',
        '3: 2, "c2", "Shipped", 2.5',
        'customer_id is one of "c0", "c1", "c2", "c3", "c4", "c5", "c6"',
    ]
    assert [line for line in range(300) if any(o.shows(line) for o in found.origins)] == [
        1,
        2,
        3,
        201,
    ]


def test_a_column_with_one_value_says_so(folder):
    fees = "fee,currency\n" + "".join(f"{n},EUR\n" for n in range(400))
    assert text_of(folder.write({"fees.csv": fees}), "Total fees?").endswith('is only "EUR"')


def test_files_of_one_shape_come_once_as_a_glob(folder):
    folder.write({f"sales/orders_{city}.csv": ORDERS for city in ("bonn", "oslo", "rome")})
    (found,) = look(folder, "What is the total amount in Oslo?")
    assert found.text.startswith(
        "## 'sales/orders_*.csv': 3 files alike, * is bonn, oslo, rome. Of them, 'orders_oslo.csv'"
    )


def test_a_glob_also_covers_the_files_that_were_too_many_to_open(folder, monkeypatch):
    monkeypatch.setattr(tables, "_MOST_FILES", 5)
    folder.write({f"sales_{n}.csv": "shop,amount\na,1\n" for n in range(20)})
    assert text_of(folder, "All sales?").startswith("## 'sales_*.csv': 20 files alike")


def test_mail_is_prose_and_a_small_workbook_comes_whole(folder):
    mail = "From: a@example.com\nSubject: Chairs\n\nThe delivery is late.\n"
    folder.write({"a.eml": mail, "b.eml": mail.replace("delivery is late", "sun shines")})
    assert [(f.kind, f.label) for f in look(folder, "Is the delivery late?")] == [("file", "a.eml")]
    book = openpyxl.Workbook()
    for row in [("vendor", "fee"), *((f"v{n}", n) for n in range(9))]:
        book.active.append(row)
    book.save(folder.root / "fees.xlsx")
    assert "10:v8\t8" in text_of(folder, "What is the last vendor's fee?")


def test_the_right_table_is_chosen_among_many_and_a_small_one_comes_whole(folder):
    folder.write({f"{name}.csv": f"{name}_id,size\n1,2\n" for name in "abcdefghijklmnop"})
    folder.write({"rain.csv": "Rainfall\n\ncity,mm\nBergen,2250\nCairo,25\n"})
    (found,) = look(folder, "How much rainfall does Bergen get?")
    assert found.text.endswith("The whole file:\n1:Rainfall\n3:city,mm\n4:Bergen,2250\n5:Cairo,25")
    assert any(origin.shows(4) for origin in found.origins)


def test_a_few_tables_all_come_since_a_join_may_need_them(folder):
    folder.write({"orders.csv": ORDERS, "b.csv": "id,land\nc1,Peru\n"})
    assert labels(folder, "Which country orders the most?") == ["orders.csv", "b.csv"]


def test_a_value_that_the_question_names_is_shown_as_the_file_spells_it(folder):
    others = "".join(f"{n},d{n},Shipped,1\n" for n in range(202, 214))  # too many to list
    folder.write({"orders.csv": f"{ORDERS}201,ACME Ltd,Shipped,1\n{others}"})
    text = text_of(folder, "Orders of Acme?")
    assert "202:201,ACME Ltd,Shipped,1" in text


def test_columns_are_named_as_sql_reads_them(folder):
    german = "Report\nid;unit price;day\n" + "007;1.234,5;15.03.2024\n" * 10_000
    folder.write({"a.csv": german, "e.json": "[" + '{"price": 1},' * 200_000 + "{}]"})
    folder.write({"c.txt": "# A (id: 1)\nprice: \x1by\n# B (id: 2)\nprice: z\n", "f.json": "[{no"})
    book = openpyxl.Workbook()
    book.active.append(["price"])
    book.active.append([7])
    book.save(folder.root / "g.xlsx")
    found = {finding.label: finding.text for finding in look(folder, "What is the top price?")}
    assert set(found) == {"a.csv", "c.txt", "e.json", "g.xlsx"}
    assert '"unit price"' in found["a.csv"]
    assert '"007", 1234.5, "2024-03-15"' in found["a.csv"]
    assert "\x1b" not in found["c.txt"]


# What is never shown


def test_secrets_are_never_shown_and_settings_only_when_named(folder):
    line = "database host = db.example.com\npassword = hunter2\n"
    names = [".env", ".env.bak", "app.ini", "settings.py", "config.yaml", ".github/db.md"]
    folder.write(
        dict.fromkeys(names, line) | {"key.txt": f"{line}-----BEGIN PRIVATE KEY-----\nAAAAAAAAAA\n"}
    )
    assert look(folder, "What is the database host?") == []
    assert look(folder, "What is the database host in .env.bak or key.txt?") == []
    assert text_of(folder, "What is the database host in app.ini?") == (
        "## app.ini (whole file)\n1:database host = db.example.com\n2:password = [masked]"
    )


def test_sensitive_values_are_masked_in_tables_prose_and_code(folder):
    folder.write({"staff.csv": "name,Password\nAda,canary1\nBob,canary2\n"})
    folder.write({"staff.md": "Staff logins\n\n| name | PIN |\n|---|---|\n| Ada | canary3 |\n"})
    folder.write({"logins.csv": "key,value\ndb_password,canary5\n" + "host,a\n" * 300})
    folder.write({"db.py": 'def staff_login():\n    connect(password="canary4")\n'})
    text = text_of(folder, "List staff logins of Bob") + text_of(folder, "Explain staff_login")
    assert all(name in text for name in ("staff.csv", "staff.md", "logins.csv", "db.py"))
    assert "canary" not in text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("deploy.sh", "export DB_PASSWORD=canary\n"),
        ("notes.md", "Password:\ncanary\n"),
        ("app.yaml", "password: |\n  canary\n"),
        ("db.py", 'PASSWORD = (\n    "canary"\n)\n'),
        ("dump.sql", "INSERT INTO users (name, password) VALUES ('ann', 'canary');\n"),
        ("a.jsonl", '{"env": [{"name": "DB_PASSWORD", "value": "canary"}]}\n' * 2),
        ("notes.md", "Logins\n\nuser,password,role\nbo,x,y,z\nann,canary,admin\n"),
        ("notes.md", "user   password   role\nann    canary     admin\n"),
        ("notes.html", "<tr><th>user</th><th>PIN</th></tr>\n<tr><td>ann</td><td>canary</td></tr>"),
    ],
)
def test_a_value_is_masked_by_where_it_stands(folder, name, text):
    shown = text_of(folder.write({name: text}), f"Explain {name}")
    assert "[masked]" in shown
    assert "canary" not in shown


def test_a_row_of_data_is_no_header_to_mask_by(folder):
    folder.write({"a.csv": 'method,reports\nCredit Card,"108,881"\nCash,"13,609"\n'})
    assert '3:Cash,"13,609"' in text_of(folder, "Explain a.csv")


@pytest.mark.parametrize(
    ("line", "is_code", "shown"),
    [
        ('SECRET_KEY: str = "abc"', True, "SECRET_KEY: str = [masked]"),
        ("{'api-key': 'abc', 'n': 1}", True, "{'api-key': [masked], 'n': 1}"),
        ("token = next(tokens)", True, "token = next(tokens)"),
        ("LIMIT = 1000000000000", True, "LIMIT = 1000000000000"),
        ("postgres://me:abc@db/shop", True, "postgres://[masked]@db/shop"),
        ("x = 'ghp_" + "a1B" * 12 + "'", True, "x = '[masked]'"),
        ("The wifi password is hunter2 now", False, "The wifi password is [masked] now"),
        ("**Password:** correct horse", False, "**Password:** [masked]"),
        ("<password>abc</password>", False, "<password>[masked]</password>"),
        ("| Wi-Fi password | abc |", False, "| Wi-Fi password | [masked] |"),
        ("api_key,abc", False, "api_key,[masked]"),
        ('PASSWORD: str | None = f"a\\"b"', True, "PASSWORD: str | None = f[masked]"),
        ("const token = `abc`", True, "const token = [masked]"),
        ('#define WIFI_PASSWORD "abc"', True, "#define WIFI_PASSWORD [masked]"),
        ('get(url, auth=("me", "abc"))', True, 'get(url, auth=("me", [masked]))'),
        ('DSN = "Host=db;Password=abc;"', True, 'DSN = "Host=db;Password=[masked];"'),
        ("go()  # the password is hunter2", True, "go()  # the password is [masked]"),
        ('MAPS_KEY = "a1b2c3d4e5f6a7b8c9d0e1"', True, 'MAPS_KEY = "[masked]"'),
        ('token = getenv("TOKEN")', True, 'token = getenv("TOKEN")'),
        ('url = f"/a?token={token}"', True, 'url = f"/a?token={token}"'),
        ("postgres://me:a@c@db/shop", True, "postgres://[masked]@db/shop"),
        ("mysql -u root -pabc shop", False, "mysql -u root -p[masked] shop"),
        ("curl -u me:abc localhost", False, "curl -u me:[masked] localhost"),
        ("TOKEN=$(cat f)", False, "TOKEN=$(cat f)"),
        ("Password for the router: hunter2", False, "Password for the router: [masked]"),
        ("The password hasher is PBKDF2", False, "The password hasher is PBKDF2"),
        ("A password is stored as a hash", False, "A password is stored as a hash"),
        ("Pay DE89 3704 0044 0532 0130 00 now", False, "Pay [masked] now"),
        ("Visa 4111 1111 1111 1111.", False, "Visa [masked]."),
    ],
)
def test_what_is_masked(line, is_code, shown):
    assert masked(line, is_code=is_code) == shown


# Bounds


@pytest.mark.parametrize("room", [0, 150, 700, 3_000])
def test_it_keeps_within_its_room(folder, room):
    wide = ",".join(f"total{n}" for n in range(300)) + "\n" + "1," * 300
    folder.write(CODE | {"orders.csv": ORDERS, "wide.csv": wide})
    for question in ("Who uses grand_total in Cart?", "Total of orders?", "What is this?"):
        assert len(text_of(folder, question, room=room)) <= room


def test_it_is_the_same_uncached_cold_and_with_an_index(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(index, "LEAST_FILES", 1)
    folder.write(CODE | {"orders.csv": ORDERS})
    store = Store(tmp_path / "home", 100)

    def cached():
        call = folder.call()
        call.cache = CallCache(store, Snapshot(by_content=True))
        return call

    questions = ("Who uses grand_total?", "Orders on hold?", "How are items appended?")
    uncached = [look(folder, question) for question in questions]
    assert all(uncached)
    assert [look(folder, question, call=cached()) for question in questions] == uncached
    index.update(cached())
    assert [look(folder, question, call=cached()) for question in questions] == uncached


def test_tables_that_are_described_together_keep_their_own_values(folder):
    for n in range(7):
        late = [f"late{n}"] if n % 2 else [f"rare{k}" for k in range(20)]
        cells = [f"early{n}"] * 150 + late
        rows = "".join(f"{at},{cell}\n" for at, cell in enumerate(cells))
        folder.write({f"{n}.csv": f"id,kind{n}\n{rows}"})
    found = describe_each(folder.call(), [f"{n}.csv" for n in range(7)])
    assert [table.values for [table] in found.values()] == [
        {f"kind{n}": [f"early{n}", f"late{n}"]} if n % 2 else {} for n in range(7)
    ]
