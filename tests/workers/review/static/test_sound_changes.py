"""Changes that look broken and are not. Each case is the project, and what changes in it."""

import pytest

CONFLICT = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> theirs\n"
PACKAGE = {"p/__init__.py": "def old(): ...\n", "app.py": "from p import old\n"}
GO = {"go.mod": "module example.test/m\n"}
SHAPES = """\
package m

type Shape interface{ Area() int }
type Circle struct{ Radius int }
type Box[T Shape] struct{ Held T }

func (c Circle) Area() int { return 0 }
func Largest[T Shape](all ...T) T { return all[0] }
"""

PYTHON = {
    "a __getattr__ that is imported": (PACKAGE, {"p/__init__.py": "from lib import __getattr__\n"}),
    "a __getattr__ in a tuple": (PACKAGE, {"p/__init__.py": "__dir__, __getattr__ = dir, len\n"}),
    "a __getattr__ in a branch": (PACKAGE, {"p/__init__.py": "if dir:\n    __getattr__ = len\n"}),
    "names put in through an alias": (
        PACKAGE,
        {"p/__init__.py": "n = vars()\nn['ol' + 'd'] = 1\n"},
    ),
    "a module that finds itself": (
        PACKAGE,
        {"p/__init__.py": "from sys import modules\nsetattr(modules[__name__], 'ol' + 'd', 1)\n"},
    ),
    "a star after a semicolon": (PACKAGE, {"p/__init__.py": "import os; from lib import *\n"}),
    "a star without a space": (PACKAGE, {"p/__init__.py": "from lib import*\n"}),
    "a star in a one-line try": (
        PACKAGE,
        {"p/__init__.py": "try: from lib import *\nexcept OSError: pass\n"},
    ),
    "a package knows the modules that it imports from": (
        {"p/__init__.py": "from .core import a\n", "p/core.py": "a = b = 1\n"},
        {"p/__init__.py": "from .core import a\nb = core.b\n"},
    ),
    "a backslash in a call": (
        {"a.py": "def f(a, b): ...\n"},
        {"a.py": "def f(a, b): ...\nf(1, \\\n  2)\n"},
    ),
    "a backslash in a signature": (
        {"a.py": "def f(a, b): ...\nf(1, 2)\n"},
        {"a.py": ("a, b", "a, \\\n b")},
    ),
    "a star that replaces a function": (
        {"a.py": "def f(a): ...\nfrom fast import *\n"},
        {"b.py": "from a import f\nf(1, 2)\n"},
    ),
    "a class's decorator supplies an argument": (
        {"a.py": "import di\n@di.wired\nclass A:\n  def f(self): ...\n  def g(self): self.f()\n"},
        {"a.py": ("f(self)", "f(self, db)")},
    ),
    "a base's own metaclass": (
        {
            "a.py": (
                "import di\nclass A(metaclass=di.M):\n  def f(self): ...\n  def g(self): self.f()\n"
            )
        },
        {"a.py": ("f(self)", "f(self, db)")},
    ),
    "a folder named after a library": (
        {"alembic/__init__.py": "", "alembic/versions/one.py": "from alembic import op\n"},
        {"alembic/versions/two.py": "from alembic import op\n"},
    ),
    "a name that a test creates": (
        {"a.py": ""},
        {"b.py": "import a, mock\nwith mock.patch('a.flag', create=True):\n    a.flag\n"},
    ),
    "overloads": (
        {"a.py": "def f(a): ...\nf(1)\n"},
        {"a.py": "from typing import *\n@overload\ndef f(a, b): ...\ndef f(*a): ...\nf(1)\n"},
    ),
    "a call that the base class of a mixin passes on": (
        {"a.py": "class B:\n  def __init__(s): ...\nclass M(B): ...\nclass C(M, dict): ...\n"},
        {"b.py": "from a import C\nclass D(C):\n  def keys(self): return super().keys(1)\n"},
    ),
    "a check of what is importable": (
        {
            "p/__init__.py": "",
            "p/x.py": "",
            "a.py": "from u import *\nif find_spec('p.x'):\n  import p.x\n",
        },
        {"p/x.py": None},
    ),
    "an early return where it is missing": (
        {
            "m.py": "x = 1\n",
            "a.py": "import m\ndef f():\n  if not hasattr(m, 'x'):\n    return\n  m.x\n",
        },
        {"m.py": "y = 1\n"},
    ),
    "a notebook as a script": ({"a.py": "# %%\nx = 1\n"}, {"a.py": "# %%\n%load_ext x\n!ls -l\n"}),
    "await outside a function": ({"a.py": "import a\n"}, {"a.py": "import a\nawait a\n"}),
    "gettext that is installed": (
        {"a.py": "from gettext import gettext as _\n_('a')\n"},
        {"a.py": "_('a')\n", "b.py": "import gettext\ngettext.install('a')\n"},
    ),
    "a template that gains a field": (
        {"templates/app/main.py": "x = 1\n"},
        {"templates/app/main.py": "x = {{ port }}\nfrom .made import y\n"},
    ),
    "a template that gains a branch": (
        {"templates/main.py": "x = 1\n"},
        {"templates/main.py": "{% if a %}\nx = 1\n{% endif %}\n"},
    ),
    "a module that an unchanged recipe writes": (
        {"p/__init__.py": "from . import table\n", "p/table.py": "", "Makefile": "p/table.py:\n"},
        {"p/table.py": None},
    ),
}
SCRIPT = {
    "a style sheet that is compiled": (
        {"a.module.scss": ""},
        {"u.js": "import './a.module.css'\n"},
    ),
    "names that are imported or passed on as others": (
        {"a.ts": "export const a = 1\nexport default 2\n", "c.js": "exports.a = 1\n"},
        {
            "u.ts": "import { a as b, default as c } from './a'\n[b, c]\n",
            "v.ts": "export { a as b, a as default, default as c } from './a'\n",
            "w.js": "const { a: b } = require('./c')\nb\n",
        },
    ),
    "a folder beside a file of its name": (
        {"lib.ts": "export const a = 1\n", "lib/index.ts": "export const b = 1\n"},
        {"lib/use.ts": "import { b } from '.'\nb\n"},
    ),
    "type-only exports": (
        {
            "a.ts": "export type A = 1\nexport type B = 1\n",
            "u.ts": "import { A, B } from './a'\nlet x: A | B\n",
        },
        {
            "a.ts": "export type { A } from './b'\nexport { type B } from './b'\n",
            "b.ts": "export type A = 1\nexport interface B {}\n",
        },
    ),
    "every kind of declaration": (
        {
            "a.ts": (
                "export declare const a: 1\nexport const enum B {}\n"
                "export abstract class C {}\nexport namespace D.E {}\n"
                "export async function* f() {}\nexport /* c */ let g, [h] = [1]\n"
                "export * as i from 'x'\nexport declare function j(): void\n"
                "@d export class K {}\nexport @d class L {}\n"
            )
        },
        {
            "u.ts": (
                "import { a, B, C, D, f, g, h, i, j, K, L } from './a'\n"
                "[a, B, C, D, f, g, h, i, j, K, L]\n"
            )
        },
    ),
    "an export that another file declares": (
        {
            "a.ts": "export {}\n",
            "b.ts": "export {}\ndeclare module './a' { export interface X {} }\n",
        },
        {"u.ts": "import type { X } from './a'\nlet x: X\n"},
    ),
    "a module that a test makes up": (
        {},
        {
            "a.test.js": (
                "import { x } from './no'\n"
                "jest.mock('./no', () => ({ x: 1 }), { virtual: true })\nx\n"
            )
        },
    ),
    "a name that the bundler provides": (
        {"a.js": "import axios from 'axios'\nexport default axios\n"},
        {
            "a.js": "export default axios\n",
            "webpack.config.js": "new ProvidePlugin({ axios: 'axios' })\n",
        },
    ),
    "a require behind a check": (
        {"a.js": "module.exports = {}\n"},
        {
            "a.js": (
                "module.exports = fs.existsSync(__dirname + '/mine.js') ? require('./mine') : {}\n"
            )
        },
    ),
    "a require of a file that the test writes": (
        {},
        {"a.test.js": "fs.writeFileSync(`${__dirname}/made.js`, '')\nrequire('./made.js')\n"},
    ),
    "a constant that a function reads later": (
        {"a.ts": "export {}\n"},
        {
            "a.ts": (
                "const f = () => a\nclass C { b = a }\ntype T = typeof a\nexport { a }\n"
                "const a = 1\n"
            )
        },
    ),
    "an alias that is pointed elsewhere": (
        {"package.json": "{}\n", "tsconfig.json": "{}\n", "src/a.ts": "", "u.ts": "import '@/a'\n"},
        {"src/a.ts": None, "lib/a.ts": "", "tsconfig.json": '{"paths": {"@/*": ["lib/*"]}}\n'},
    ),
}
COMPILED = {
    "a generic result": (
        GO | {"a.go": SHAPES},
        {"b.go": "package m\n\nvar r = Largest(Circle{}).Radius\n"},
    ),
    "a generic field": (
        GO | {"a.go": SHAPES},
        {"b.go": "package m\n\nfunc f(b Box[Circle]) int { return b.Held.Radius }\n"},
    ),
    "a function for each platform": (
        GO
        | {
            "a_linux.go": "package m\nfunc f(a int) {}\n",
            "a_windows.go": "package m\nfunc f() {}\n",
        },
        {"b_windows.go": "package m\nfunc g() { f() }\n"},
    ),
    "a type for each platform": (
        GO | {"a.go": "//go:build unix\n\npackage m\ntype T struct{ fd int }\n"},
        {
            "b.go": "//go:build !unix\n\npackage m\ntype T struct{ h int }\n",
            "c.go": "//go:build !unix\n\npackage m\nvar x = T{h: 1}.h\n",
        },
    ),
    "a file that no tag builds": (
        GO
        | {
            "a.go": "package m\nfunc F() {}\n",
            "b.go": "//go:build linux && ignore\n\npackage m\nvar x = F\n",
        },
        {"a.go": "package m\n"},
    ),
    "a rust file that is no module any more": (
        {
            "src/lib.rs": "mod a;\nmod b;\n",
            "src/a.rs": "pub fn f() {}\n",
            "src/b.rs": "use crate::a::f;\n",
        },
        {"src/lib.rs": "mod a;\n", "src/a.rs": "pub fn g() {}\n"},
    ),
    "super in an inner module": (
        {"src/lib.rs": "mod a;\nfn f() {}\n", "src/a.rs": "fn f() {}\nmod t { use super::f; }\n"},
        {"src/lib.rs": "mod a;\n"},
    ),
}
MARKERS = {
    name: ({}, {path: text.replace("…", CONFLICT)})
    for name, path, text in [
        ("below a rule", "a.md", "Title\n----\n\n```\n…```\n"),
        ("in nested fences", "a.md", "````md\n```\n…```\n````\n"),
        ("in tildes below a fence in them", "a.md", "~~~\n```\n…~~~\n"),
        ("in a pre within a line", "a.html", "<div><pre><code>\n…</code></pre></div>\n"),
        ("in Quarto", "a.qmd", "```\n…```\n"),
        ("in Org", "a.org", "#+begin_src text\n…#+end_src\n"),
        ("in LaTeX", "a.tex", "\\begin{verbatim}\n…\\end{verbatim}\n"),
        ("in Liquid", "a.md", "{% highlight text %}\n…{% endhighlight %}\n"),
        ("in AsciiDoc", "a.adoc", "------\n…------\n"),
        ("in a here-document", "demo.sh", "cat > a <<'END'\n…END\n"),
        ("in a long string", "a.ex", '@doc """\n…"""\n'),
        ("in a component's string", "a.vue", "<script>\nconst a = `\n…`\n</script>\n"),
    ]
}
CASES = PYTHON | SCRIPT | COMPILED | MARKERS


@pytest.mark.parametrize("case", CASES)
def test_it_is_not_blocked(found, case):
    assert found(*CASES[case]) == []
