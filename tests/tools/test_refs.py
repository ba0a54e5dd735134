"""refs, and the bases and wrapped components of outline."""

import pytest

from dagrep.tools.core.errors import ToolError
from support.repos import values

# Each line that uses `Base` or `work` ends with the kind of that use.
SAMPLES = {
    "a.py": '''from m import Base  # import
class A(m.Base[int], metaclass=M):  # base
    """Base and work()"""
    @work  # call
    def f(self):
        self.work(1)  # call
        g(work, "work")  # other
        return f"{work()}"  # call
def work(): pass
work.cache_clear()  # other
''',
    "a.js": """const { Base } = require('./m'); // import
class A extends m.Base {} // base
function work() {}
new Base(); // call
x?.work(`work`); // call
g(work); // other
""",
    "a.tsx": """import type { Base } from './m'; // import
class A extends B<T> implements Base<T> {} // base
interface I extends Base {} // base
const work = () => 1;
work<number>(); // call
let v: Base = // other
  <Base a="work"> // call
  </Base>;
""",
    "a.go": """package p
type A struct {
	*m.Base // base
	x Base // other
}
func (a A) work() {}
func f() { a.work() } // call
""",
    "a.rs": """use m::Base; // import
impl Base for A {} // base
trait T: Base {} // base
fn work() {}
fn f() { m::work::<u8>(); } // call
fn g() { println!("work {}", x.work()); } // call
""",
    "A.java": """import m.Base; // import
class A extends B implements C, Base<T> { // base
  void work() {}
  void f() { x.work("work"); } // call
  void g() { new Base<>(); } // call
  void h() { Base.of(); } // other
}
""",
    "a.c": """int work(void); // other
static int *work(void) { return 0; }
#define GO(x) work(x) // call
#define NAME "work"
void f(void) { p->work(); } // call
""",
    "a.cpp": """class A : public m::Base<int> {}; // base
void A::work() {}
void f() { m::work<int>(); } // call
""",
    "a.cs": """using m.Base; // import
class A : B, Base<T> { // base
  void work() {}
  void f() { x?.work(); } // call
  void g() { new Base(); } // call
}
""",
    "a.rb": """class A < M::Base # base
  def work; end
  def f; x.work(1); end # call
  def g; Base.of; end # other
end
""",
    "a.php": """<?php
use M\\Base; // import
class A extends Base { // base
  function work() {}
  function f() { $this->work(); } // call
  function g() { return new Base("work"); } // call
}
""",
    "a.kt": """import m.Base // import
class A : Base<T>(1), I { // base
  fun work() {}
  fun f() { x.work() } // call
}
""",
    "a.swift": """import Base // import
class A: B, Base { // base
  func work() {}
  func f() { x.work() } // call
}
""",
    "a.scala": """import m.Base // import
class A extends B(1) with Base[T] { // base
  def work(): Int = 1
  def f() = x.work(1) // call
}
""",
    "a.sh": """work() { :; }
work now # call
echo "work"
""",
    "a.lua": """function M.work() end
x:work("work") -- call
g(work) -- other
""",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_uses_in_every_language(folder, name):
    folder.write({name: SAMPLES[name]})
    ends = ((n, line.rpartition(" ")[2]) for n, line in enumerate(SAMPLES[name].split("\n"), 1))
    expected = [(n, end) for n, end in ends if end in ("import", "base", "call", "other")]
    assert values(folder.run("refs", name=["Base", "work"]), "line", "kind") == expected
    bases = folder.run("refs", name="Base", kind="base").column("line")
    assert bases == [n for n, kind in expected if kind == "base"]
    assert any("Base" in (each or "") for each in folder.run("outline").column("bases")) == bool(
        bases
    )


def test_subclasses_at_any_depth_and_under_any_alias(folder, either_search):
    folder.write(
        {
            "core/plans.py": "from .base import Scaffold\nclass Plan(Scaffold): pass\n",
            "plans.py": "from core.plans import Plan as Core\nclass Plan(\n    Core,\n): pass\n",
            "mine.py": "import plans\nclass Mine(plans.Plan): pass\nclass Last(Mine): pass\n",
            "other.py": "class Plan: pass\nclass Unrelated(Plan): pass\n",
        }
    )
    found = folder.run("refs", name="Scaffold", kind="subclasses")
    assert values(found, "path", "section", "via") == [
        ("core/plans.py", "Plan", None),
        ("mine.py", "Mine", "Plan"),
        ("mine.py", "Last", "Mine"),
        ("plans.py", "Plan", "Plan"),
    ]
    assert "Matched by name" in found.note_texts[0]


def test_an_alias_is_followed_only_to_where_it_is_imported(folder, either_search):
    folder.write(
        {
            "pkg/__init__.py": "from .impl import fetch as get\n",
            "pkg/near.py": "from . import get\nget()\n",
            "a.py": "from pkg import get as g\nclass A:\n  def f(self):\n    g()\n    x.g()\n",
            "b.py": "from requests import get\nget()\n",
            "c.py": "import pkg\npkg.get()\n{}.get()\n",
        }
    )
    found = folder.run("refs", name="impl.fetch()", kind="call")
    assert values(found, "path", "line", "section") == [
        ("a.py", 4, "A.f"),
        ("c.py", 2, None),
        ("pkg/near.py", 2, None),
    ]


def test_aliases_in_javascript(folder, either_search):
    folder.write(
        {
            "ui/box.tsx": "export function Box() {}\nexport default memo(Box);\n",
            "ui/index.ts": "export { Box as Frame } from './box';\n",
            "a.tsx": "import Any from './ui/box';\nimport No from './no';\n<Any/>;\n<No/>;\n",
            "b.ts": "import { Frame as F } from './ui';\nF();\n",
            "c.js": "const { Box: B } = require('./ui/box.js');\nB();\n",
        }
    )
    found = folder.run("refs", name="Box", kind="call")
    assert values(found, "path", "line") == [("a.tsx", 3), ("b.ts", 2), ("c.js", 2)]


def test_namesakes_are_a_doubt(folder):
    folder.write({"a.py": "def save(): pass\nsave()\n"})
    assert not any(note.is_doubt for note in folder.run("refs", name="save").notes)
    folder.write({"b.py": "class B:\n    def save(self): pass\n"})
    assert "mixed, which are in: a.py (save), b.py (save)" in folder.notes("refs", name="save")


def test_a_use_in_an_unknown_language_is_never_passed_over(folder):
    folder.write({"a.vue": "<script>work()</script>\n", "README.md": "work\n", "b.vue": "x\n"})
    [doubt] = [note for note in folder.run("refs", name="work").notes if note.is_doubt]
    assert doubt.text.endswith(": a.vue")
    with pytest.raises(ToolError, match="grep takes patterns"):
        folder.run("refs", name="a|b")


def test_components_that_a_call_wraps(folder):
    text = """export const Row = React.memo(function Row(props) {
  return hit;
});
const Field: FC<P> = memo(
  forwardRef<A, B>(({ a }, ref) => {
    return hit;
  }),
) as X;
const Same = memo(Row);
const total = items.reduce((a, b) => hit);
export default observer(function Page() {
  return hit;
});
"""
    found = folder.write({"a.tsx": text}).run("outline")
    assert values(found, "name", "line", "end_line") == [
        ("Row", 1, 3),
        ("Field", 4, 8),
        ("Same", 9, 9),
        ("Page", 11, 13),
    ]
    assert folder.run("grep", pattern="hit").column("section") == ["Row", "Field", None, "Page"]
