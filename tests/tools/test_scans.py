"""Scanned pages and pictures, with and without the extra `ocr`."""

import asyncio
import io
import time

import pypdfium2
import pytest

from dagrep.agent.execute.actions import stoppable
from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.cache.snapshot import Snapshot
from dagrep.tools.cache.store import Store
from dagrep.tools.call.call import Call, Limits
from dagrep.tools.formats import scans
from dagrep.tools.look import warming
from support.documents import pdf


@pytest.mark.skipif(scans.can_recognise(), reason="the extra is installed")
@pytest.mark.parametrize("path", ["a.pdf", "a.png", "*.png"])
def test_without_the_extra_a_note_says_how_to_get_it(folder, path):
    folder.write({"a.pdf": pdf([None]), "a.png": b"\x89PNG\0"})
    assert "'.[ocr]'" in folder.notes("grep", pattern="needle", path=path)


@pytest.mark.parametrize(("advances", "is_stopped"), [(True, False), (False, True)])
def test_the_time_limit_counts_by_the_page(folder, advances, is_stopped):
    def work(call):
        with call.ending_after(0.4) as inner:
            for page in range(12):
                time.sleep(0.05)
                if advances:
                    inner.advance(page, 12)
            return call.stopped(), inner.stopped()

    assert asyncio.run(stoppable(work, folder.call(), 0.4)) == (is_stopped, is_stopped)


def scanned(kind):
    """A tiny picture of two lines."""
    page = pypdfium2.PdfDocument(pdf(["upon a change of\ncontrol, pay 450"]))[0]
    page.render(scale=3, crop=(40, 715, 460, 35)).to_pil().save(data := io.BytesIO(), kind)
    return data.getvalue()


@pytest.mark.slow
@pytest.mark.skipif(not scans.can_recognise(), reason="needs the extra ocr")
def test_a_scan_is_recognised_once_when_it_is_named_or_warmed(folder, tmp_path):
    folder.write({"a.pdf": scanned("PDF"), "b.png": scanned("PNG")})
    store, pages = Store(tmp_path, 10), []

    def new_call():
        call = Call(folder.sandbox(), Limits(), CallCache(store, Snapshot(by_content=False)))
        call.watchers.append(lambda done, total: total and pages.append((done, total)))
        return call

    def grep(path):
        return folder.run("grep", new_call(), pattern="change of control", path=path)

    before = grep(".")
    assert (before.rows, before.complete, pages) == ([], False, [])
    assert "dagrep cache warm" in before.note_texts[0]

    named = grep("a.pdf")
    assert (named.column("section"), named.complete) == (["page 1 (recognised)"], True)
    assert ([note.code for note in named.notes], pages) == (["recognised"], [(0, 1), (1, 1)])
    assert grep(".").column("path") == ["a.pdf"]

    found = warming.documents(new_call(), thorough=True)
    assert found == ["a.pdf", "b.png"]
    warming.prepare(new_call(), *found, scans=True)
    misses = store.stats()["kinds"]["text"]["misses"]
    assert grep(".").column("path") == found
    assert folder.run("cat", new_call(), path="b.png").column("text")[1] == "control, pay 450"
    assert store.stats()["kinds"]["text"]["misses"] == misses
