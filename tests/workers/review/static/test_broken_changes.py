"""Breakages that are easy to pass. Each case is the project, what changes, and the finding."""

import pytest

CONFLICT = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> theirs\n"
MARKERS, UNPARSED = "Conflict markers are left in the file", "The file does not parse"
F = "def f(a): ...\n"
WIDER, LACKS = ("f(a)", "f(a, b)"), "A call of `f` lacks the argument `b`"
RENAME = ("f(", "g(")
RECORD = (
    "from dataclasses import dataclass\n@dataclass(frozen=True)\nclass R:\n"
    "    a: int\n    b: int = 0\n"
)

USES = {
    "a module of a package that makes names": (
        {"p/__init__.py": "from .a import f\ndef __getattr__(name): ...\n", "p/a.py": F},
        {"p/a.py": None},
        "The module `.a` does not exist",
    ),
    "a module that only talks of making names, or reads other modules": (
        {
            "a.py": f"import sys\n'globals()'\nsys.modules.get(dir)\n{F}",
            "u.py": "from a import f\n",
        },
        {"a.py": RENAME},
        "`a.py` has no `f`",
    ),
    "a file whose tests and styles stay": (
        {"a.tsx": "1\n", "a.test.tsx": "", "a.module.css": "", "u.ts": "import './a'\n"},
        {"a.tsx": None},
        "The module `./a` does not exist",
    ),
    "an item that a module passes on from its own": (
        {"src/lib.rs": "mod a;\npub use a::f;\nuse self::a::f as h;\n", "src/a.rs": "fn f() {}\n"},
        {"src/a.rs": RENAME},
        "`src/a.rs` has no `f`",
    ),
    "in a package called data": (
        {"p/__init__.py": "", "p/data/__init__.py": "from .a import f\n", "p/data/a.py": F},
        {"p/data/a.py": RENAME},
        "`p/data/a.py` has no `f`",
    ),
    "in a package called template": (
        {"p/template/__init__.py": "", "p/template/a.py": "import os\nos.sep\n"},
        {"p/template/a.py": "os.sep\n"},
        "`os` is used before it is set",
    ),
    "a re-export with noqa": (
        {"p/__init__.py": "from .a import f  # noqa\n", "p/a.py": F},
        {"p/a.py": RENAME},
        "`p/a.py` has no `f`",
    ),
    "an import below a linter's comment": (
        {
            "a.ts": "export function f() {}\n",
            "u.ts": "// eslint-disable-next-line import/order\nimport { f } from './a'\nf()\n",
        },
        {"a.ts": RENAME},
        "`a.ts` does not export `f`",
    ),
    "a module whose name is a word of a recipe": (
        {"p/__init__.py": "from .test import f\n", "p/test.py": F, "Makefile": "test:\n"},
        {"p/test.py": None},
        "The module `.test` does not exist",
    ),
    "a file whose name is a word of the manifest": (
        {"a.js": "require('./config')\n", "config.js": "1\n", "package.json": '{"config": 1}\n'},
        {"config.js": None},
        "The module `./config` does not exist",
    ),
    "a module with a blueprint": (
        {
            "a.py": f"from flask import Blueprint\nb = Blueprint('a', __name__)\n{F}",
            "u.py": "from a import f\n",
        },
        {"a.py": RENAME},
        "`a.py` has no `f`",
    ),
    "a call by another name": (
        {"a.py": F, "u.py": "from a import f as g\ng(1)\n"},
        {"a.py": WIDER},
        "A call of `g` lacks the argument `b`",
    ),
    "a call by another name in TypeScript": (
        {"a.ts": "export function f() {}\n", "u.ts": "import { f as g } from './a'\ng()\n"},
        {"a.ts": ("()", "(a: 1)")},
        "A call of `g` has too few arguments: 0, where it needs 1",
    ),
    "a common name through its package": (
        {"p/__init__.py": "from .a import f\n", "p/a.py": F, "u.py": "from p import f\nf(1)\n"}
        | {f"other{n}.py": "f = 1\n" for n in range(25)},
        {"p/a.py": WIDER},
        LACKS,
    ),
    "a cached function": (
        {"a.py": f"import functools\n@functools.lru_cache(maxsize=1)\n{F}f(1)\n"},
        {"a.py": WIDER},
        LACKS,
    ),
    "a dataclass's renamed field": (
        {"a.py": RECORD, "u.py": "from a import R\nR(1, b=2)\n"},
        {"a.py": ("b: int", "c: int")},
        "A call of `R` passes `b`, which it does not take",
    ),
    "a dataclass's new field": (
        {"a.py": RECORD, "u.py": "from a import R\nR(1)\n"},
        {"a.py": ("    b: int = 0", "    c: int\n    b: int = 0")},
        "A call of `R` lacks the argument `c`",
    ),
    "a file behind an alias": (
        {
            "package.json": "{}\n",
            "src/a.ts": "export let f\n",
            "src/u.ts": "import { f } from '@/a'\nf\n",
        },
        {"src/a.ts": None},
        "The module `@/a` does not exist",
    ),
    "an item of super": (
        {
            "src/lib.rs": "mod a;\nmod b;\n",
            "src/a.rs": "pub fn f() {}\n",
            "src/b.rs": "use super::a::f;\n",
        },
        {"src/a.rs": RENAME},
        "`src/a.rs` has no `f`",
    ),
    "a lost import that Python 2 did without": (
        {"a.py": "from functools import reduce\nreduce(max, [1])\n"},
        {"a.py": "reduce(max, [1])\n"},
        "`reduce` is used before it is set",
    ),
    "a lost gettext": (
        {"a.py": "from gettext import gettext as _\n_('a')\n"},
        {"a.py": "_('a')\n"},
        "`_` is used before it is set",
    ),
    "a lost parameter with a common name": (
        {"a.py": "def f(file):\n    return file\n"},
        {"a.py": ("f(file)", "f(path)")},
        "`file` is used before it is set",
    ),
    "a constant above its declaration": (
        {"a.js": "function f() {\n  const a = 1\n  g(a)\n}\n"},
        {"a.js": "function f() {\n  g(a)\n  const a = 1\n}\n"},
        "`a` is used before it is set",
    ),
}
SYNTAX = {
    name: ({path: before}, {path: after}, UNPARSED)
    for name, path, before, after in [
        ("a default before none", "a.py", F, "def f(a=1, b): ...\n"),
        ("a keyword before none", "a.py", F, "dict(a=1, 2)\n"),
        ("a call that is assigned to", "a.py", F, "dict() = 1\n"),
        ("a keyword twice", "a.py", F, "def f():\n    dict(a=1, a=2)\n"),
        ("a parameter twice", "a.py", F, "def f(a, a): ...\n"),
        ("await in a plain function", "a.py", "async def f(a):\n    await a\n", ("async ", "")),
        (
            "a return that left its function",
            "a.py",
            "def f():\n    0\n    return\n",
            ("    r", "r"),
        ),
        ("a body that is gone", "a.py", "def f():\n    0\n\n\n\nx = 1\n", ("    0\n", "")),
        ("a dedent below a body", "a.py", "def f():\n    0\n\n\n\nx = 1\n", ("x", "  x")),
        ("an indent below a body", "a.py", "def f():\n  0\n\n\n\nx = 1\n", ("x", "    x")),
        ("a late future", "a.py", F, "import a\nfrom __future__ import annotations\n"),
        ("a locale with fields", "en.json", '{"a": "{{n}}",\n"b": ""}\n', (",", "")),
        (
            "a bracket beside one in a string",
            "a.go",
            'package a\nfunc f() {\ng("{")\n}\n',
            ("}\n", ""),
        ),
        ("a key without its colon", "a.yml", "a: 1\nb: 2\nc: 3\n", ("b:", "b")),
        ("an open quote", "a.yml", 'a: "1"\n', ('1"', "1")),
        ("among resources", "src/main/resources/a.yml", "a:\n  b: 1\n", "a:\n  b: 1\n c: 2\n"),
    ]
}
CONFLICTS = {
    name: ({path: "a\n"}, {path: text + CONFLICT}, MARKERS)
    for name, path, text in [
        ("in a page's template", "templates/a.html", ""),
        ("below a rule", "a.md", "Title\n----\n"),
        ("below a closed block", "a.html", "<pre>a</pre>\n"),
        ("below a here-document", "a.sh", "cat <<END\na\nEND\n"),
    ]
}
CASES = USES | SYNTAX | CONFLICTS


@pytest.mark.parametrize("case", CASES)
def test_it_is_blocked(examined, case):
    files, changes, title = CASES[case]
    assert [one.title for one in examined(files, changes).observations] == [title]
