"""A citation into each format, and into a member, opens at the line that was cited."""

import pytest
from fastapi import HTTPException

from dagrep.agent.settings import Settings
from dagrep.tools.call.call import Call, Limits
from dagrep.tools.catalog import TOOLS
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.web.viewer import Files, excerpt
from support.documents import docx, pdf, pptx
from support.other_documents import doc, epub, mail, msg, odp, odt, ppt, tarred, zipped

PDF = pdf(["Intro", "the needle"])
FILES = {
    "a.pdf": PDF,
    "a.docx": docx(["Intro", "the needle"]),
    "a.pptx": pptx(["Intro", "the needle"]),
    "a.doc": doc("Intro\nthe needle"),
    "a.ppt": ppt("Intro\rthe needle"),
    "a.rtf": rb"{\rtf1 Intro\par the needle}",
    "a.odt": odt("<text:p>Intro</text:p><text:p>the needle</text:p>"),
    "a.odp": odp(["Intro", "the needle"]),
    "a.epub": epub(["Intro", "the needle"]),
    "a.html": b"<p>Intro\n<p>the <b>needle</b>",
    "a.eml": bytes(mail("the needle", attachments={"in.zip": zipped({"a.pdf": PDF})})),
    "a.msg": msg("Intro", "the needle", {"a.pdf": PDF}),
    "a.tgz": tarred({"deep/a b.txt": "Intro\nthe needle", ".env": "the needle"}, "gz"),
}


def test_every_hit_opens(tmp_path):
    for name, data in FILES.items():
        (tmp_path / name).write_bytes(data)
    files, grep = Files(Sandbox(tmp_path), Settings(), None), TOOLS["grep"]
    hits = grep.run(grep.arguments.parse({"pattern": "the needle"}), Call(files.sandbox, Limits()))
    assert len(hits.rows) == len(FILES) + 2
    for hit in hits.rows:
        shown = excerpt(files, hit["path"], range(hit["line"], hit["line"] + 1))
        assert (shown["path"], shown["lines"]) == (hit["path"], [hit["text"]])
    for path, status in {"a.tgz/.env": 403, "a.tgz/none": 404, "a.tgz/deep": 404}.items():
        with pytest.raises(HTTPException) as refusal:
            excerpt(files, path, range(1, 2))
        assert refusal.value.status_code == status
