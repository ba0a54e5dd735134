"""Model-written questions about Django 5.2.7, and how each answer is computed."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath as P

from questions.source import Asked, Source, counted, last_name, pairs, top

SETTINGS = "django/conf/global_settings.py"
HASHERS = "django/contrib/auth/hashers.py"
RESPONSES = "django/http/response.py"
COMMANDS = "django/core/management/commands/[a-z]*.py"
MIGRATIONS = "django/contrib/*/migrations/0*.py"


def lookup(s: Source) -> Iterator[Asked]:
    yield (
        "What is the default value of DATA_UPLOAD_MAX_NUMBER_FILES?",
        s.value(SETTINGS, "DATA_UPLOAD_MAX_NUMBER_FILES"),
    )
    (path,) = s.holding("django/**/*.py", r"^def get_random_secret_key\(")
    yield "Which file defines get_random_secret_key?", path.removeprefix("django/")
    yield (
        "How many iterations does PBKDF2PasswordHasher use?",
        s.value(HASHERS, "iterations", "PBKDF2PasswordHasher"),
    )
    yield (
        "What's MAX_STRIP_TAGS_DEPTH set to?",
        s.value("django/utils/html.py", "MAX_STRIP_TAGS_DEPTH"),
    )
    classes = {node.name: node for node in s.classes("django/core/exceptions.py")}
    yield (
        "Which class does TooManyFilesSent inherit from?",
        last_name(classes["TooManyFilesSent"].bases[0]),
    )
    yield (
        "What is the default list_max_show_all of a ModelAdmin?",
        s.value("django/contrib/admin/options.py", "list_max_show_all", "ModelAdmin"),
    )


def count(s: Source) -> Iterator[Asked]:
    yield (
        "How many .py files are there under django/db, subfolders included?",
        len(s.files("django/db/**/*.py")),
    )
    yield (
        "How many classes does django/core/exceptions.py define?",
        len(s.classes("django/core/exceptions.py")),
    )
    yield (
        "Which .py files under django/db have more than 2,000 lines, and how many is that?",
        counted(
            "/".join(P(path).parts[-2:])
            for path in s.files("django/db/**/*.py")
            if s.lines(path) > 2000
        ),
    )
    yield (
        "How many .py files mention RemovedInDjango60Warning?",
        len(s.holding("django/**/*.py", "RemovedInDjango60Warning")),
    )
    yield (
        "Which classes inherit directly from BaseCache? Give their number too.",
        counted(name for _, name in s.subclasses("django/**/*.py", "BaseCache")),
    )
    yield (
        "How many .html templates does the admin app (django/contrib/admin) ship?",
        len(s.files("django/contrib/admin/**/*.html")),
    )


def read(s: Source) -> Iterator[Asked]:
    path = "django/contrib/messages/storage/cookie.py"
    yield (
        "When flash messages don't all fit in their cookie, what marker value is stored to say "
        "so, and what is the size limit in bytes?",
        [s.value(path, name, "CookieStorage") for name in ("not_finished", "max_cookie_size")],
    )
    path = "django/core/checks/security/base.py"
    yield (
        "When does the deployment check call a secret key too weak? I need the minimum length, "
        "the minimum number of different characters and the prefix that it rejects.",
        [
            s.value(path, "SECRET_KEY_MIN_LENGTH"),
            s.value(path, "SECRET_KEY_MIN_UNIQUE_CHARACTERS"),
            s.value(path, "SECRET_KEY_INSECURE_PREFIX").rstrip("-"),
        ],
    )
    path = "django/middleware/gzip.py"
    yield (
        "Below what size is a response not worth compressing, and how many random bytes at most "
        "get added to one that is compressed?",
        [s.found(path, r"len\(response.content\) < (\d+)"), s.found(path, r"_bytes = (\d+)")],
    )
    path = "django/contrib/auth/password_validation.py"
    yield (
        "Which user attributes is a new password compared with by default, and from what "
        "similarity on is it refused?",
        [
            *s.value(path, "DEFAULT_USER_ATTRIBUTES", "UserAttributeSimilarityValidator"),
            s.found(path, r"max_similarity=([\d.]+)"),
        ],
    )
    path = "django/contrib/staticfiles/storage.py"
    yield (
        "For static files with a hash in their name, which hash algorithm is used and how many "
        "characters of it are kept?",
        [s.found(path, r"hasher = (\w+)\("), s.found(path, r"hexdigest\(\)\[:(\d+)\]")],
    )
    path = "django/core/files/storage/base.py"
    yield (
        "If an uploaded file's name is already taken, which storage method makes up the other "
        "name, and how many random characters does it add?",
        [s.found(path, r"def (get_alt\w+)"), s.found(path, r"get_random_string\((\d+)\)")],
    )


def join(s: Source) -> Iterator[Asked]:
    def apps(glob: str) -> set[str]:
        return {P(path).parts[2] for path in s.files(f"django/contrib/*/{glob}")}

    yield (
        "Which contrib apps have a migrations folder but no admin.py? How many are there?",
        counted(apps("migrations/*.py") - apps("admin.py")),
    )
    names = re.findall(r"^(SECURE_\w+) =", s.text(SETTINGS), re.M)
    yield (
        "Which of the SECURE_* settings in global_settings.py are never mentioned in "
        "django/middleware/security.py?",
        [name for name in names if name not in s.text("django/middleware/security.py")],
    )
    listed = {name.rpartition(".")[2] for name in s.value(SETTINGS, "PASSWORD_HASHERS")}
    defined = {node.name for node in s.classes(HASHERS)} - {"BasePasswordHasher"}
    yield (
        "Apart from the base class, which password hashers are defined in contrib.auth but "
        "missing from the default PASSWORD_HASHERS?",
        sorted(defined - listed),
    )
    both = set(s.holding(COMMANDS, '"--database"')) & set(s.holding(COMMANDS, '"--noinput"'))
    yield (
        "Which commands in django/core/management/commands define both a --database and a "
        "--noinput option? How many?",
        counted(P(path).stem for path in both),
    )
    errors = {node.name for node in s.classes("django/core/exceptions.py")}
    words = set(re.findall(r"\w+", s.text("django/core/handlers/exception.py")))
    yield (
        "Which exceptions defined in django/core/exceptions.py are named in "
        "django/core/handlers/exception.py, and how many are they?",
        counted(errors & words),
    )
    postgres, sqlite = (
        {P(path).name for path in s.files(f"django/db/backends/{name}/*.py")}
        for name in ("postgresql", "sqlite3")
    )
    yield (
        "Which modules does the postgresql database backend in django/db/backends have that the "
        "sqlite3 one doesn't, and the other way round?",
        [f"{name} | {P(name).stem}" for name in sorted(postgres ^ sqlite)],
    )


def report(s: Source) -> Iterator[Asked]:
    yield (
        "Give me a table of the contrib apps that have migrations, with the number of numbered "
        "migration files in each.",
        pairs(Counter(P(path).parts[2] for path in s.files(MIGRATIONS))),
    )
    yield (
        "List the five longest .py files in django/utils (not its subfolders) with line counts.",
        top({P(path).name: s.lines(path) for path in s.files("django/utils/*.py")}, 5),
    )
    names = [node.name for node in s.classes(RESPONSES) if node.name.startswith("HttpResponse")]
    codes = {}
    for name in names:
        try:
            codes[name] = s.value(RESPONSES, "status_code", name)
        except LookupError:
            continue
    yield (
        "Make a table of every class in django/http/response.py that sets its own status_code "
        "as a class attribute, with the code.",
        pairs(codes),
    )
    yield (
        "For each of the mysql, oracle, postgresql and sqlite3 backends in django/db/backends, "
        "how many lines of Python are there in total, blank lines and comments included?",
        pairs(
            {
                name: sum(map(s.lines, s.files(f"django/db/backends/{name}/**/*.py")))
                for name in ("mysql", "oracle", "postgresql", "sqlite3")
            }
        ),
    )
    versions = {
        name: s.value(
            f"django/db/backends/{name}/features.py", "minimum_database_version", "DatabaseFeatures"
        )
        for name in ("oracle", "postgresql", "sqlite3")
    }
    yield (
        "Summarize the oldest versions of Oracle, PostgreSQL and SQLite that this Django "
        "supports, as dotted version numbers.",
        pairs({name.rstrip("3"): ".".join(map(str, v)) for name, v in versions.items()}),
    )
    files = s.files("django/middleware/[a-z]*.py")
    yield (
        "Give me an overview of django/middleware: each module except __init__.py, with how many "
        "classes it defines.",
        pairs({P(path).stem: len(s.classes(path)) for path in files}),
    )
