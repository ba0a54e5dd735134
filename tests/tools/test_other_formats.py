"""Mail, old Office files, OpenDocument and EPUB."""

import base64

import pytest

from support.documents import docx, pdf
from support.other_documents import doc, epub, mail, msg, odp, odt, ppt

ORDER = "We have packed all of the chairs that you ordered and will arrange the delivery to Malmö."
INVOICE = {"invoice.pdf": pdf(["Supplier: Borealis"])}


def mailbox(*messages):
    return b"".join(b"From j@example.com Mon Mar  3 10:00:00 2025\n%b\n" % m for m in messages)


def test_mail_is_decoded(folder, either_search):
    ways = {
        "base64.eml": bytes(mail(ORDER, cte="base64")),
        "box.mbox": mailbox(bytes(mail("Hello")), bytes(mail(ORDER))),
        "crlf.eml": bytes(mail(ORDER, cte="quoted-printable")).replace(b"\n", b"\r\n"),
        "html.eml": bytes(mail("See the page", html="<p>the <b>delivery</b> to Malm&ouml;")),
        "latin.eml": bytes(mail(ORDER, charset="iso-8859-1", cte="8bit")),
        "outlook.msg": msg("Order", ORDER),
        "quoted.eml": bytes(mail("> the delivery\n> to Malmö")),
        "twice.eml": bytes(mail(ORDER, html=f"<p>{ORDER}")),
    }
    result = folder.write(ways).run("grep", pattern="delivery to Malmö")
    assert (result.column("path"), result.note_texts) == (list(ways), [])
    assert result.rows[1]["section"] == "message 2"
    assert folder.paths("grep", pattern="^From: .?Jürgen", mode="files") == list(ways)


def test_attachments_are_members(folder, either_search):
    letter = mail("See attached.", attachments=INVOICE)
    folder.write({"a.eml": bytes(letter), "b.mbox": mailbox(bytes(mail("Hi")), bytes(letter))})
    folder.write({"c.eml": bytes(mail("FYI", attachments={"": letter}))})
    folder.write({"d.msg": msg("Order", "See", INVOICE)})
    folder.write({"e.eml": bytes(mail("x", attachments={"../März.txt": b"Borealis"}))})
    result = folder.run("grep", pattern="Borealis")
    assert result.column("path") == [
        "a.eml/invoice.pdf",
        "b.mbox/2/invoice.pdf",
        "c.eml/message.eml/invoice.pdf",
        "d.msg/invoice.pdf",
        "e.eml/.._März.txt",
    ]
    assert result.complete
    assert folder.texts("cat", path="a.eml")[-2:] == ["Attachments: invoice.pdf", "See attached."]
    assert len(folder.run("cat", path=result.column("path")).rows) == 5


def test_messages_inside_a_digest_or_in_base64_are_members(folder):
    inner = b"Subject: Supplier\n\nBorealis\n"
    digest = b"Content-Type: multipart/digest; boundary=B\n\n--B\n\n%b--B--\n" % inner
    encoded = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
    folder.write({"a.eml": digest, "b.eml": encoded + base64.encodebytes(inner)})
    assert folder.paths("grep", pattern="Borealis") == ["a.eml/message.eml", "b.eml/message.eml"]


@pytest.mark.parametrize(
    ("named", "used", "text"),
    [
        ("gb2312", "gbk", "朱镕基"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("Shift_JIS", "cp932", "①髙橋"),
    ],
)
def test_mail_in_a_wider_encoding_than_it_names(folder, named, used, text):
    subject = f"=?{named}?B?{base64.b64encode(text.encode(used)).decode()}?="
    data = f"Subject: {subject}\nContent-Type: text/plain; charset={named}\n\n{text}".encode(used)
    assert folder.write({"a.eml": data}).texts("cat", path="a.eml") == [f"Subject: {text}", text]


def test_flowed_mail_may_wrap_inside_a_word(folder):
    kind = "Content-Type: text/plain; format=flowed; delsp=yes\n\n"
    folder.write({"a.eml": kind + "the  \nBore \nalis\n> a  \n> b\n-- \nAda\n"})
    assert folder.texts("cat", path="a.eml") == ["the Borealis", "> a b", "-- ", "Ada"]


def test_mail_as_a_table(folder):
    box = mailbox(bytes(mail("One")), bytes(mail(">From me", subject="Bill", attachments=INVOICE)))
    query = "SELECT sender, year(date) y, subject, attachments, body FROM 'a.mbox'"
    rows = folder.write({"a.mbox": box}).run("sql", query=query).rows
    lines = folder.run("sql", query="SELECT _line FROM 'a.mbox'").column("_line")
    assert lines == folder.run("grep", pattern="^From: ").column("line")
    assert [tuple(row.values()) for row in rows] == [
        ("Jürgen Müller <j@example.com>", 2025, "Order", None, "One"),
        ("Jürgen Müller <j@example.com>", 2025, "Bill", "invoice.pdf", "From me"),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"Subject: a\nContent-Type: application/pkcs7-mime\n\nAAAA", "encrypted"),
        (bytes(mail("x", attachments=INVOICE))[:-200], "cut short"),
    ],
)
def test_mail_that_is_not_all_readable_says_so(folder, data, cause):
    result = folder.write({"a.eml": data}).run("cat", path="a.eml")
    assert cause in result.note_texts[0]
    assert not result.complete


UP = """<style:style style:name="Up" style:family="text">
<style:text-properties style:text-position="super 58%"/></style:style>"""
POWER = '<text:p>up to 10<text:span text:style-name="Up">5</text:span></text:p>'


@pytest.mark.parametrize(
    ("name", "data", "text", "section"),
    [
        ("a.doc", doc("Intro\nup to Malmö"), "up to Malmö", None),
        ("new.doc", docx(["Intro", "up to Malmö"]), "up to Malmö", None),
        ("a.ppt", ppt("Intro\rup to Malmö"), "up to Malmö", None),
        ("a.odt", odt(f"<text:h>Limits</text:h>{POWER}", UP), "up to 10⁵", "Limits"),
        ("a.odp", odp(["Intro", "up to Malmö"]), "up to Malmö", "slide 2"),
        (
            "a.epub",
            epub(["", '<h1>Two</h1>up\nto 10<span class="up">5</span>']),
            "up to 10⁵",
            "Two",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_documents(folder, name, data, text, section):
    result = folder.write({name: data}).run("grep", pattern="up to")
    assert result.rows == [{"path": name, "line": 2, "text": text, "section": section}]
    assert result.note_texts == []


def test_raised_text_in_an_old_word_file_is_a_doubt(folder):
    result = folder.write({"a.doc": doc("105", more=b"\x48\x2a\x01")}).run("cat", path="a.doc")
    assert [(note.code, note.level) for note in result.notes] == [("flattened", "doubt")]


@pytest.mark.parametrize(
    ("last_letter", "codes"),
    [((0, 0), []), ((0, 30), ["flattened"]), ((0, -25), ["flattened"]), ((1, 0), ["flattened"])],
)
def test_raised_text_or_a_symbol_in_old_slides_is_a_doubt(folder, last_letter, codes):
    result = folder.write({"a.ppt": ppt("105", last_letter)}).run("cat", path="a.ppt")
    assert (result.column("text"), [note.code for note in result.notes]) == (["105"], codes)


def test_what_an_old_word_file_keeps_after_its_body(folder):
    data = doc(
        "Body", header_text="Page \x13 PAGE \x141\x15\n", comments="\x05Why?\n", boxes="Box\n"
    )
    result = folder.write({"a.doc": data}).run("cat", path="a.doc")
    assert result.column("text") == ["Body", "Page 1", "Why?", "Box"]
    assert result.column("section") == [None, "headers and footers", "comments", "text boxes"]


def test_tracked_deletions_in_an_old_word_file_get_a_note(folder):
    folder.write({"a.doc": doc("100 200", more=b"\x00\x08\x81\x63\x48\x01\x00\x64\x68")})
    assert "tracked deletions" in folder.run("cat", path="a.doc").note_texts[0]


def rtf(body):
    fonts = r"{\f0 Arial;}{\f1\froman\fcharset2{\*\panose 05}Symbol;}{\f2\fcharset128 Mincho;}"
    return rf"{{\rtf1\ansi\ansicpg1252\deff0{{\fonttbl{fonts}}}{body}}}"


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        (r"10{\super -1{\b .5}} H\sub 2\nosupersub O m\up6 2\up0 .", ["10^(-1.5) H₂O m²."]),
        (r"x{\f2\super\'93\'fa} {\f2\'96\'7b}", ["x^日 本"]),
        (r"50 {\f1 m}g {\f1\u-3987\'6d \u181?}", ["50 µg µ µ"]),
        (r'{\field{\*\fldinst SYMBOL 45 \\f "Symbol" \\s 12}{\fldrslt\f1}}20', ["−20"]),
        (r"it\u8217\'92s \u-10179?\u-8704? {\uc2\u26085\'93\'fa} \{a\\\}", ["it’s 😀 日 {a\\}"]),
        (r"fee {\deleted 100}{\revised 200} {\strike 300}", ["fee 200 ~~300~~"]),
        (r"a{\super\chftn{\footnote\pard{\super\chftn}Note 2}}", ["a[1]", "[1] Note 2"]),
        (r"{\header Draft\par}a{\v b\'e9}{\*\annotation Why?}", ["a", "Draft", "bé", "Why?"]),
        (r"{\shp{\*\shpinst{\sp{\sn a}}{\shptxt Box\par}}{\shprslt Box}}", ["Box"]),
        (r'{\field{\*\fldinst HYPERLINK "a.html"}{\fldrslt Terms}}', ["Terms", "a.html"]),
        ("one\\\ntwo{\\*\\blob\\bin2 }}} three", ["one", "two three"]),
    ],
)
def test_rich_text_reads_as_the_page_shows(folder, body, lines):
    result = folder.write({"a.rtf": rtf(body)}).run("cat", path="a.rtf")
    assert (result.column("text"), result.note_texts) == (lines, [])


@pytest.mark.parametrize(
    ("data", "cause"),
    [(rtf(r"Fees {\object{\*\objdata 01}}"), "embedded object"), (rtf("Fees")[:-1], "cut short")],
)
def test_rich_text_that_is_partly_read_says_so(folder, data, cause):
    result = folder.write({"a.rtf": data}).run("grep", pattern="Fees")
    assert (len(result.rows), result.complete) == (1, False)
    assert cause in result.note_texts[0]


def test_a_table_in_rich_text(folder):
    row = r"\trowd\cellx1\cellx2\pard\intbl %s\cell %s\cell\row"
    folder.write({"a.rtf": rtf(row % ("Area", "Fee") + row % (r"m{\super 2}", "10"))})
    assert folder.run("sql", query="SELECT * FROM 'a.rtf'").rows == [{"Area": "m²", "Fee": 10}]
