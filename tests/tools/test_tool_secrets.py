"""One secrets rule covers every tool."""

import gzip
import sqlite3
from contextlib import closing

import pytest

from dagrep.tools.core.errors import ToolError
from dagrep.tools.look.folder_map import folder_map
from support.documents import docx, xlsx
from support.other_documents import mail, zipped

pytestmark = pytest.mark.usefixtures("either_search")

READERS = {"cat": {}, "head": {}, "tail": {}, "wc": {}, "grep": {"pattern": "."}}
KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nfake-canary\n"


def test_env_is_withheld_and_its_look_alikes_are_not(folder):
    folder.write({".env": "TOKEN=fake-canary\n", ".env.example": "TOKEN=\n", "app.env.ts": "x\n"})
    for tool, extra in (READERS | {"find": {}, "ls": {}, "tree": {}}).items():
        result = folder.run(tool, path=".", **extra)
        assert result.column("path") == [".env.example", "app.env.ts"]
        assert result.note_texts == ["Withheld as secret or denied: .env"]
        with pytest.raises(ToolError, match="withheld"):
            folder.run(tool, path=".env", **extra)
    assert "1 withheld" in folder_map(folder.call(), 600).text


def test_which_names_are_secret(folder):
    secret = [".ENV", "a/.env.local", "prod.env", "id_rsa", "tls/a.pem", ".aws/credentials"]
    secret += [".ssh/deep/work", ".langgraph_api/store.pckl", ".kube/config", "_netrc"]
    public = ["id_rsa.pub", "env.py", "b/.env/lib.py", "credentials.py", "config", ".env.sample"]
    folder.write(dict.fromkeys(secret + public, "x\n"))
    assert folder.paths("grep", pattern="x") == sorted(public)
    for name in secret:
        with pytest.raises(ToolError, match="withheld"):
            folder.run("cat", path=name)


@pytest.mark.parametrize(
    "glob",
    [
        "private/**",
        "private",
        "private/",
        "./private",
        "ROOT/private/*",
        "project/private",
        "PRIV*",
    ],
)
def test_a_denied_folder_gives_nothing_to_any_tool(folder, glob):
    folder.write({"private/deep/a.txt": "fake-canary\n", "open.txt": "fine\n"})
    folder.options = {"deny": [glob.replace("ROOT", str(folder.root))], "allow": ["*.txt"]}
    for tool, extra in READERS.items():
        for path in (".", "**/*.txt", ["open.txt", "private/deep/a.txt"]):
            result = folder.run(tool, path=path, **extra)
            assert result.column("path") == ["open.txt"]
            assert "withheld" in result.note_texts[0].lower()
    assert "a.txt" not in folder_map(folder.call(), 600).text


def test_a_link_is_no_way_round(folder):
    folder.write({".env": "fake-canary\n", "private/a": "fake-canary\n", "plain": "x\n"})
    folder.options = {"deny": ["private/**"]}
    for name, target in {"notes": ".env", "door": "private", "prod.env": "plain"}.items():
        folder.link(name, target)
    for path in ("notes", "door/a", "door/*", "prod.env"):
        with pytest.raises(ToolError, match="withheld"):
            folder.run("grep", pattern=".", path=path)
    assert folder.paths("find") == ["plain"]


def test_a_private_key_is_known_by_its_content(folder):
    account = '{\n "type": "service_account",\n "private_key": "-----BEGIN PRIVATE KEY-----\\n"}'
    folder.write({"deploy": KEY, "gcp.json": account, "doc.md": "Keys start with\n" + KEY[:36]})
    assert folder.paths("grep", pattern="BEGIN") == ["doc.md"]
    with pytest.raises(ToolError, match="withheld"):
        folder.run("cat", path="deploy")
    # The notes must not tell a right guess at the key from a wrong one.
    assert folder.run("grep", pattern="fake-canary") == folder.run("grep", pattern="fake-parrot")


def test_allow_lifts_the_usual_rule_but_not_a_private_folder(folder):
    folder.write({".env": "x\n", "deploy": KEY, "da[t]a/chats.db": "x\n"})
    folder.options = {"allow": ["**"], "private": [folder.root / "da[t]a", "/elsewhere"]}
    assert folder.paths("wc", path=".") == [".env", "deploy"]
    folder.options = {"private": [folder.root.parent]}
    with pytest.raises(ToolError, match="dagrep's own data"):
        folder.sandbox()


def test_include_ignored_does_not_lift_it_and_other_files_need_no_note(folder):
    folder.write({"a/.env": "x\n", ".gitignore": ".env\n", "a.py": "x\n"})
    folder.options = {"include_ignored": True}
    assert folder.paths("grep", pattern="x") == ["a.py"]
    assert folder.notes("grep", pattern="x", glob="*.py") == ""


def test_a_deny_rule_may_escape_brackets(folder):
    folder.write({"app/[id]/a.txt": "canary\n", "app/b.txt": "canary\n"})
    folder.options = {"deny": [r"app/\[id\]/**"]}
    assert folder.paths("grep", pattern="canary") == ["app/b.txt"]


COPIES = [".env~", "#.env#", ".env copy", ".env (1)", "Copy of .env", ".npmrc.bak", ".npmrc.1"]
COPIES += [".aws/credentials.bak", "terraform.tfstate.1700.backup", "terraform.tfstate.backup"]
COPIES += ["secrets (2).yaml", "credentials - Copy.json", ".secrets.yaml.swp", "tls.key.2024-01-31"]
COPIES += [".ssh.old/work", "prod copy 2.env", ".pgpass_backup", "old/.git/config.orig"]
COPIES += [".env - Kopie", "credentials.json.txt", "old_credentials.json", "secrets.yaml.rpmsave"]
COPIES += ["secrets_LOCAL_1234.yaml", "prod.env.txt"]
CREDENTIALS = ["kubeconfig", "k3s.yaml", ".kube/prod.yaml", "terraform.tfvars", ".terraformrc"]
CREDENTIALS += [".flaskenv", ".dev.vars", "secrets.prod.yaml", ".my.cnf", "Chrome Passwords.csv"]
CREDENTIALS += [".config/gcloud/access_tokens.db", "application_default_credentials.json"]
CREDENTIALS += [".cache/huggingface/token", "backup.git/config", ".git/modules/lib/config"]
CREDENTIALS += ["credentials.yml", "secrets.properties", ".composer/auth.json", "web.keytab"]
LOOK_ALIKES = [".env.example~", "secrets.example.yaml", "terraform.tfvars.sample", "secrets.py"]
LOOK_ALIKES += ["id_rsa.pub.bak", "kubeconfig.go", "notes.bak", "token", "a.keymap", "logins.csv"]
LOOK_ALIKES += ["credentials_test.go", "app/config", "report (1).csv", "common-passwords.txt"]


def test_copies_of_secrets_and_the_usual_credentials_are_withheld(folder):
    folder.write(dict.fromkeys(COPIES + CREDENTIALS + LOOK_ALIKES, "x\n"))
    assert folder.paths("grep", pattern="x") == sorted(LOOK_ALIKES)
    for name in COPIES + CREDENTIALS:
        with pytest.raises(ToolError, match="withheld"):
            folder.run("cat", path=name)


def test_credentials_are_known_by_their_content(folder):
    secret = {
        "bundle": "Bag Attributes\n" + "A certificate\n" * 2_000 + KEY,
        "values.yaml": "tls:\n  key: |\n    " + KEY.replace("\n", "\n    "),
        "old.sh": "true\n# " + KEY.replace("\n", "\n# "),
        "app.js": f"const key = {KEY!r};\n",
        "cluster.yml": "users:\n- user:\n    client-key-data: " + "LS0t" * 20,
        "export.csv": "name,url,username,password,note\r\na,b,c,d,\r\n",
        "logins.csv": '\ufeff"url","username","password","httpRealm","timeCreated"\n',
        "bo_accessKeys.csv": "\ufeffAccess key ID,Secret access key\r\na,b\r\n",
        "mirror/config": '[core]\n[remote "origin"]\n\turl = https://me:fake@example.com/a\n',
    }
    ordinary = {
        "accounts.csv": "owner_id,url,username,password\n1,a,b,c\n",
        "parse.py": 'START = "-----BEGIN PRIVATE KEY-----"\nEND = "-----END PRIVATE KEY-----"\n',
        ".gitmodules": '[submodule "a"]\n\turl = https://me@example.com/a\n',
    }
    assert folder.write(secret | ordinary).paths("wc", path=".") == sorted(ordinary)


def test_a_key_is_withheld_inside_a_document_a_mail_or_an_archive(folder):
    files = {
        "a.docx": docx(["The key:", *KEY.split("\n")]),
        "b.eml": bytes(mail(f"The key:\n{KEY}", cte="base64")),
        "c.log.gz": gzip.compress(("A line\n" * 20_000 + KEY).encode()),
    }
    folder.write(files | {".ssh.zip": zipped({"work": "fake-canary\n"})})
    for tool, asked in [("grep", {"pattern": "canary"}), ("search", {"query": "canary"})]:
        result = folder.run(tool, **asked)
        assert not result.rows
        assert ", ".join(files) in result.note_texts[-1]
    assert not folder.texts("cat", path="a.docx")


def _database(*values):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE hosts (host, login)")
        connection.execute("INSERT INTO hosts VALUES (?, ?)", values)
        return connection.serialize()


def test_a_key_is_withheld_in_the_cells_of_a_table(folder):
    lines = ["-----BEGIN RSA PRIVATE KEY-----", "canary" * 10]
    rows = [["host", "login"], ["a", "\n".join(lines)]]
    files = {
        "cell.xlsx": xlsx({"Hosts": rows}),
        "pasted.xlsx": xlsx({"Hosts": [[line] for line in lines]}),
        "cell.xlsx.gz": gzip.compress(xlsx({"Hosts": rows})),
        "cell.docx": docx([[rows[0], ["a", " ".join(lines)]]]),
        "body.eml": bytes(mail("\n".join(lines), cte="base64")),
        "cell.sqlite": _database("a", "." * 100_000 + rows[1][1]),
    }
    folder.write(files | {"quoted.xlsx": xlsx({"Hosts": [rows[0], ["a", lines[0]]]})})
    for path in [*files, "pasted.xlsx:A2:A2"]:
        with pytest.raises(ToolError, match="withheld"):
            folder.run("sql", query=f"FROM '{path}'")
    together = folder.run("table", path="*.xlsx")
    assert (together.column("login"), together.complete) == ([lines[0]], False)
    assert "canary" not in str([together, folder.run("outline")])
    folder.options = {"allow": ["cell.xlsx"]}
    assert folder.run("table", path="cell.xlsx").column("login") == [rows[1][1]]
