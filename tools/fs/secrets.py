"""The secrets rule: which files no tool may show."""

import re
from collections.abc import Collection, Iterable

from dagrep.tools.fs.globs import Globs, escape, joined, split

SECRETS = (
    # environment files
    "{.env,.envrc,*.env,.flaskenv,.dev.vars,.dev.vars.*}",
    ".env[._-]*",
    # keys and key stores
    "id_{rsa,dsa,ecdsa,ed25519}*",
    "*.{pem,key,p12,pfx,ppk,jks,keystore,kdbx,keytab}",
    "**/{.ssh,.gnupg}/**",
    # credentials
    "{.netrc,_netrc,.npmrc,.pypirc,.htpasswd,.git-credentials,.vault-token,.s3cfg,.boto}",
    "{.pgpass,.my.cnf,.mylogin.cnf,.databrickscfg,rclone.conf,.dockercfg}",
    "{credentials,.credentials.json,credentials.{json,toml,yaml,yml},client_secret*.json}",
    "{,*.}secrets{,.*}.{json,toml,yaml,yml,ini,properties}",
    "{.secrets,.vault_pass,.vault-pass,**/{composer,.composer}/auth.json}",
    "{*.tfstate,*.tfvars,*.tfvars.json,.terraformrc,terraform.rc,credentials.tfrc.json}",
    "{kubeconfig,*.kubeconfig,kubeconfig*.yaml,kubeconfig*.yml,k3s.yaml,**/.kube/**}",
    "{application_default_credentials.json,**/gcloud/legacy_credentials/**}",
    "**/gcloud/{credentials,access_tokens}.db",
    "**/{huggingface,.huggingface}/{token,stored_tokens}",
    "**/{.docker/config.json,gh/hosts.yml,.aws/sso/**,.aws/cli/cache/**,.azure/*token*}",
    # a remote's address may hold a token
    "**/{*.git,*.git/modules/**}/config",
    # what browsers keep and export
    "{passwords.csv,* passwords.csv,login data,key4.db,cookies.sqlite,**/default/**/cookies}",
    # conversations kept by LangGraph's development server
    "**/.langgraph_api/**",
)
NOT_SECRETS = (
    "*[._-]{example,sample,template,dist}",
    "*[._-]{example,sample,template}.{json,toml,yaml,yml,tfvars}",
    "{example,sample,template}.{env,tfvars}",
    "*.pub",
)

# What editors, file managers, downloads and people add to the name of a copy or of its folder.
_COPY_MARKS = re.compile(
    r"(?<![^/])(?:\.?#|copy (?:\(\d+\) )?of |(?:old|backup|bak)[ _-])"
    r"|(?<=[^/])(?:[~#]| ?\(\d+\)|\.~\d+~|\.(?:zip|tgz|tar(?:\.\w+)?)(?=/)"
    r"| \([^()/]*copy[^()/]*\)|[ ._-]++\d[\dtz:]*+"
    r"|[ ._-]++(?:copy|[ck]opi[ae]|bak|bkp?|backup|old|orig|original|prev|new|saved?|te?mp|sw[op]"
    r"|rej|(?:base|local|remote)(?=_\d)|dpkg-\w+|rpm(?:save|new))\d*+)"
    r"(?=[ ._~#(/-]|$)"
)
# Vim's swap file, and the ending that Notepad adds to a name that has one.
_AROUND_A_NAME = re.compile(r"\.(.+)\.sw[op]|(.*\..+)\.txt")

# How many of a text file's first bytes are searched for the following.
SEARCHED_BYTES = 1 << 20
_KEY_START = rb"-----BEGIN [A-Z ]*PRIVATE KEY"
# A key file under any name, or a cloud service account.
_KEY_FILE = re.compile(rb'\s*(?:\{[^{]*"private_key":\s*")?%b|PuTTY-User-Key-File' % _KEY_START)
# After other text a key must have a body, since code and manuals quote its first line.
_KEY_WITHIN = re.compile(
    _KEY_START + rb"""[A-Z ]*-----(?:\s|\\[rn]|["'+,#>*]|//|<br ?/?>)++"""
    rb"""(?:Proc-Type:|Version:|Comment:|[\w+/=-]{8,}+(?:[\r\n"']|\\[rn]|$)|[\w+/]{40})"""
)
_CLUSTER_KEY = re.compile(rb"client-key-data: *[\w+/]{40}")
_GIT_CONFIG = re.compile(
    rb"(?s)\s*\[(?:core|remote|submodule|url|user)\b.*?https?://(?:[^/@\s:]*:|[^/@\s]{20})[^/@\s]+@"
)
# The header that browsers and password managers export. Any other column makes it ordinary data.
_PASSWORD_EXPORT = re.compile(
    rb"(?i)(?=[^\n]*ur[li])(?=[^\n]*username)(?=[^\n]*password)(?:\"?(?:login_)?"
    rb"(?:name|title|ur[li]|username|password|notes?|otpauth|totp|extra|group(?:ing)?|folder|tags"
    rb"|fav(?:orite)?|archived|type|fields|reprompt|httprealm|formactionorigin|guid|time\w+)"
    rb"\"?(?:[,;\t]|(?=[\r\n])))++[\r\n]"
)
# What AWS's console downloads for a new key.
_ACCESS_KEYS = re.compile(rb"(?i)(?:[\w ]++,){0,3}?access key id,secret access key")


def _original(path: str) -> str:
    """What a path in lower case would be a copy of: `.env` for `#.env#` and `.env (1)`."""
    prefix, name = split(path)
    inner = _AROUND_A_NAME.fullmatch(name)
    return _COPY_MARKS.sub("", prefix + (inner[1] or inner[2]) if inner else path)


def holds_secret(data: bytes) -> bool:
    at_start = (_KEY_FILE, _GIT_CONFIG, _PASSWORD_EXPORT, _ACCESS_KEYS)
    return any(pattern.match(data, 0, 8_192) for pattern in at_start) or bool(
        (b"PRIVATE KEY" in data and _KEY_WITHIN.search(data))
        or (b"client-key-data" in data and _CLUSTER_KEY.search(data))
    )


class SecretsRule:
    """Letter case never matters here, since it does not on every file system."""

    def __init__(self, deny: Iterable[str], allow: Iterable[str], private: Iterable[str]) -> None:
        """`private` holds folders, as paths from the root."""
        denied = [*deny, *(f"/{escape(folder)}" for folder in private)]
        # Denying all that is in a folder denies the folder, so the names in it stay unknown too.
        denied += [f"/{glob[:-2]}" for glob in denied if glob.endswith("/**")]
        self._denied = Globs(glob.lower() for glob in denied)
        self._allowed = Globs(glob.lower() for glob in allow)
        self._secrets = Globs(SECRETS)
        self._not_secrets = Globs(NOT_SECRETS)

    def may_touch(self, prefix: str, joined_names: str) -> bool:
        """A quick test that says no for most folders."""
        return bool(self._denied) or self._secrets.may_resemble(
            prefix.lower(), joined_names.lower()
        )

    def among(self, prefix: str, names: Collection[str], *, folders: bool = False) -> set[str]:
        """Those of the files, or of the folders, in the folder `prefix` that are withheld."""
        if not names or (folders and not self._denied):
            return set()
        text = joined(names)
        if not self.may_touch(prefix, text):
            return set()
        prefix, lowered = prefix.lower(), text[1:-1].lower().split("/")
        # A folder is never a secret by its name alone: `.env/` is a Python environment.
        found = set() if folders else self._by_name(prefix, lowered)
        found -= self._allowed.covered(prefix, found)
        found |= self._denied.covered(prefix, lowered, folders=folders)
        return {name for name in names if name.lower() in found} if found else found

    def withholds(self, path: str, *, folder: bool = False) -> bool:
        prefix, name = split(path)
        return bool(path and self.among(prefix, [name], folders=folder))

    def withheld_as(self, path: str) -> str | None:
        """What a note may call a withheld file: in a folder that is withheld, even names are."""
        if not self.withholds(path):
            return None
        folders = (path[: slash.start()] for slash in re.finditer("/", path))
        return next((f"{each}/" for each in folders if self.withholds(each, folder=True)), path)

    def withholds_content(self, path: str, head: bytes) -> bool:
        """`head` is the start of the text, of which more than SEARCHED_BYTES is not needed."""
        return holds_secret(head) and not self.allows(path)

    def allows(self, path: str) -> bool:
        """Whether the user has said that it may be read, whatever it holds."""
        prefix, name = split(path.lower())
        return bool(self._allowed.covered(prefix, [name]))

    def _by_name(self, prefix: str, names: list[str]) -> set[str]:
        """Secrets, and copies of them."""
        found = set()
        for name in names:
            if self._secrets.may_resemble(prefix, name):
                readings = [split(path) for path in {prefix + name, _original(prefix + name)}]
                if any(
                    self._secrets.among(folder, [each]) for folder, each in readings
                ) and not any(self._not_secrets.among(folder, [each]) for folder, each in readings):
                    found.add(name)
        return found
