"""The secrets rule: which files no tool may show."""

import re
from collections.abc import Collection, Iterable

from dagrep.tools.fs.globs import Globs, escape, joined, split

SECRETS = (
    # environment files
    "{.env,.envrc,*.env}",
    ".env[._-]*",
    # keys and key stores
    "id_{rsa,dsa,ecdsa,ed25519}*",
    "*.{pem,key,p12,pfx,ppk,jks,keystore,kdbx}",
    "**/{.ssh,.gnupg}/**",
    # credentials
    "{.netrc,_netrc}",
    "{.npmrc,.pypirc,.pgpass,.htpasswd,.git-credentials,.vault-token}",
    "{credentials,.credentials.json,credentials.json,credentials.toml,client_secret*.json}",
    "secrets.{json,toml,yaml,yml}",
    "*.tfstate{,.backup}",
    "**/{.git/config,.kube/config,.docker/config.json,gh/hosts.yml}",
    # conversations kept by LangGraph's development server
    "**/.langgraph_api/**",
)
NOT_SECRETS = ("*[._-]{example,sample,template,dist}", "{example,sample,template}.env", "*.pub")

# A key file under any name, or a cloud service account.
_PRIVATE_KEY = re.compile(
    rb'(?:\A\s*|\A\s*\{[^{]*"private_key":\s*")-----BEGIN [A-Z ]*PRIVATE KEY|\APuTTY-User-Key-File'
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
        return bool(self._denied) or self._secrets.may_match(prefix.lower(), joined_names.lower())

    def among(self, prefix: str, names: Collection[str], *, folders: bool = False) -> set[str]:
        """Those of the files, or of the folders, in the folder `prefix` that are withheld."""
        if not names or (folders and not self._denied):
            return set()
        text = joined(names)
        if not self.may_touch(prefix, text):
            return set()
        prefix, lowered = prefix.lower(), text[1:-1].lower().split("/")
        # A folder is never a secret by its name alone: `.env/` is a Python environment.
        found = set() if folders else self._secrets.among(prefix, lowered)
        if found:
            found -= self._not_secrets.among(prefix, found) | self._allowed.covered(prefix, found)
        found |= self._denied.covered(prefix, lowered, folders=folders)
        return {name for name in names if name.lower() in found} if found else found

    def withholds(self, path: str, *, folder: bool = False) -> bool:
        prefix, name = split(path)
        return bool(path and self.among(prefix, [name], folders=folder))

    def withholds_content(self, path: str, head: bytes) -> bool:
        if not _PRIVATE_KEY.match(head):
            return False
        prefix, name = split(path.lower())
        return not self._allowed.covered(prefix, [name])
