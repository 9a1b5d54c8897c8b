"""JavaScript, TypeScript, Go and Rust."""

import random
import re

import pytest

SUMS = "export function total(a: number, b?: number) {}\nexport default 1\n"
NAMED = "import { total } from './sums'\ntotal(1, 2)\n"
RENAME = ("total", "amount")
NO_TOTAL = "`sums.ts` does not export `total`"


@pytest.mark.parametrize(
    ("use", "change", "finding"),
    [
        (NAMED, RENAME, f"1 {NO_TOTAL}"),
        (NAMED, ("export function", "function"), f"1 {NO_TOTAL}"),
        ("export { total as sum } from './sums.js'\n", RENAME, f"1 {NO_TOTAL}"),
        ("import * as s from './sums'\ns.total(1)\n", RENAME, f"2 {NO_TOTAL}"),
        (
            "import one from './sums'\none\n",
            ("export default 1", ""),
            "1 `sums.ts` does not export a default",
        ),
        (NAMED, None, "1 The module `./sums` does not exist"),
        ("await import('./sums')\n", None, "1 The module `./sums` does not exist"),
        (
            NAMED,
            (", b?: number", ""),
            "2 A call of `total` has too many arguments: 2, where it takes 1",
        ),
        (
            NAMED,
            ("b?: number", "b: number, c: () => void"),
            "2 A call of `total` has too few arguments: 2, where it needs 3",
        ),
        (NAMED, "export const other = 1\nlet a = 1 |> f(%)\n", f"1 {NO_TOTAL}"),
        (NAMED, "export const other = 1 |> f(%), total = f\n", None),
        (NAMED, "export * from 'library'\n", None),
        (NAMED, "export const { total } = console\n", None),
        (NAMED, "const t = (...a) => a\nexport { t as total }\n", None),
        (NAMED, "export function total(a: 1, b: 2): 1\nexport function total(a: 1) {}\n", None),
        (NAMED, ("b?: number", "b: number, c: void"), None),
        ("import { total } from './sums'\n", RENAME, None),
        ("import { total } from './sums'\n", None, None),
        (f"// @ts-expect-error\n{NAMED}", RENAME, None),
        ("import * as s from './sums'\nexpect(s.total).toBeUndefined()\n", RENAME, None),
        ("import * as s from './sums'\nif (s.total) s.total(1)\n", RENAME, None),
        ("try { require('./sums') } catch {}\n", None, None),
    ],
)
def test_typescript(found, use, change, finding):
    seen = found({"sums.ts": SUMS, "app.ts": use}, {"sums.ts": change})
    assert seen == [f"app.ts:{finding}"] * bool(finding)


def test_a_name_is_followed_through_an_index(found):
    files = {"lib/sums.ts": SUMS, "lib/index.ts": "export * from './sums'\n"}
    files["app.ts"] = NAMED.replace("sums", "lib")
    for change in ({"lib/sums.ts": RENAME}, {"lib/index.ts": "export {}\n"}):
        assert found(files, change) == ["app.ts:1 `lib/index.ts` does not export `total`"]


@pytest.mark.parametrize("path", ["sums.vue", "sums.ios.js", "sums/package.json", "sums.json"])
def test_a_bundler_may_find_another_file(found, path):
    assert found({"sums.ts": SUMS, "app.ts": NAMED}, {"sums.ts": None, path: "{}\n"}) == []


def test_javascript_does_not_count_arguments_and_commonjs_may_add_exports(found):
    files = {
        "sums.js": "function total(a) {}\nmodule.exports = { total }\n",
        "app.js": "const { total } = require('./sums')\ntotal(1)\n",
    }
    assert found(files, {"sums.js": ("(a)", "(a, b)")}) == []
    assert found(files, {"sums.js": ("{ total }", "{ ...require('x') }")}) == []
    assert found(files, {"sums.js": RENAME}) == ["app.js:1 `sums.js` does not export `total`"]


@pytest.mark.parametrize(
    ("name", "more", "is_found"),
    [
        ("total", {}, True),
        ("fetch", {}, False),
        ("AbortController", {}, False),
        ("total", {"env.d.ts": "declare const total: any\n"}, False),
        ("total", {"setup.js": "globalThis.total = 1\n"}, False),
        ("total", {"package.json": '{"dependencies": {"nuxt": "4"}}'}, False),
    ],
)
def test_a_dropped_import_may_leave_a_global(found, name, more, is_found):
    line = f"import {{ {name} }} from 'library'\n"
    seen = found({"app.js": f"{line}export default {name}()\n", **more}, {"app.js": (line, "")})
    assert seen == [f"app.js:1 `{name}` is not defined"] * is_found


CART = """\
package cart

type Cart struct {
\tOwner string
}

func New(owner string) *Cart { return nil }

func (c *Cart) Add(item int) {}

func max(a, b int) int { return a }
"""
MAIN = """\
package main

import (
\t"fmt"

\t"example.test/shop/cart"
)

func main() {
\tc := cart.New("a")
\tc.Add(1)
\tfmt.Println(cart.Cart{Owner: "b"})
}
"""
GO = {
    "go.mod": "module example.test/shop\n",
    "cart/cart.go": CART,
    "cart/more.go": 'package cart\n\nvar one = New("")\nvar most = max(1, 2)\n',
    "main.go": MAIN,
}
ADD = "func (c *Cart) Add(item int) {}\n"


@pytest.mark.parametrize(
    ("changes", "findings"),
    [
        (
            {"cart/cart.go": ("New", "Make")},
            [
                "cart/more.go:3 `New` is not defined",
                "main.go:10 The package in `cart/` has no `New`",
            ],
        ),
        ({"cart/cart.go": ("Add", "Put")}, ["main.go:11 `Cart` has no `Add`"]),
        ({"cart/cart.go": ("Owner", "Name")}, ["main.go:12 `Cart` has no `Owner`"]),
        (
            {"cart/cart.go": ("item int", "item, n int")},
            ["main.go:11 A call of `Add` has too few arguments: 1, where it needs 2"],
        ),
        (
            {"cart/cart.go": None, "cart/more.go": None},
            ["main.go:6 The package `example.test/shop/cart` does not exist"],
        ),
        ({"main.go": ('\t"fmt"\n', "")}, ["main.go:11 `fmt` is not defined"]),
        ({"main.go": ("c.Add(1)", "c.Add(1); c.Drop()")}, ["main.go:11 `Cart` has no `Drop`"]),
        ({"main.go": ('"fmt"', '"example.test/go-fmt"')}, []),
        ({"cart/cart.go": ("func max", "func old")}, []),
        ({"cart/cart.go": ("item int", "items ...int")}, []),
        (
            {
                "cart/cart.go": (ADD, ""),
                "cart/a_linux.go": f"package cart\n{ADD}",
                "cart/a_darwin.go": f"package cart\n{ADD}",
            },
            [],
        ),
        ({"cart/cart.go": CART.replace(ADD, "").replace("\tOwner", "\terror\n\tOwner")}, []),
        ({"cart/cart.go": (ADD, ""), ".gitignore": "*_gen.go\n"}, []),
        ({"main.go": ("c.Add(1)", "(*cart.Cart).Add(c, 1); c.Add(len(c.Owner))")}, []),
    ],
)
def test_go(found, changes, findings):
    assert found(GO, changes) == findings


def test_go_binds_names_in_many_ways(found):
    new = """\
package cart

type List[T any] struct{ Cart }
type Pair[K comparable, V any] = map[K]V

func many(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q int) int { return a }

func (l *List[E]) Each(visit func(E), c chan int) (err error) {
outer:
\tfor i, v := range []int{1} {
\t\tselect {
\t\tcase got, ok := <-c:
\t\t\t_, _, _, _ = got, ok, i, v
\t\t\tbreak outer
\t\t}
\t}
\tswitch kind := any(l).(type) {
\tdefault:
\t\t_ = kind
\t}
\t_ = []Cart{{Owner: l.Cart.Owner}}
\t_ = List[int]{Cart: Cart{}}
\tl.Add(1)
\treturn err
}
"""
    assert found(GO, {"cart/list.go": new}) == []


RUST = {
    "src/lib.rs": "mod sums;\nmod app;\n",
    "src/sums.rs": "pub fn total() {}\npub struct Cart;\n",
    "src/app.rs": "use crate::{sums::{total, Cart}};\n",
}


@pytest.mark.parametrize(
    ("changes", "findings"),
    [
        ({"src/sums.rs": RENAME}, ["src/app.rs:1 `src/sums.rs` has no `total`"]),
        ({"src/sums.rs": None}, ["src/lib.rs:1 The module `sums` has no file"]),
        ({"src/sums.rs": None, "src/sums/mod.rs": RUST["src/sums.rs"]}, []),
        ({"src/sums.rs": "pub use other::*;\n"}, []),
        ({"src/sums.rs": "pub use other::{sum as total, Cart};\n"}, []),
        ({"src/sums.rs": "define!(total);\n"}, []),
        ({"src/lib.rs": ("mod app;", '#[path = "app.rs"]\nmod main;')}, []),
    ],
)
def test_rust(found, changes, findings):
    assert found(RUST, changes) == findings


@pytest.mark.parametrize("seed", range(2))
def test_mangled_source_is_examined_without_error(examined, seed):
    python = "from . import b\nclass A(b.B):\n    def f(self, x=1):\n        return self.f(x=b.y)\n"
    files = GO | RUST | {"sums.ts": SUMS, "app.ts": NAMED, "p/a.py": python, "p/b.py": "y = 1\n"}
    files["old.js"] = "const { total } = require('./sums')\nmodule.exports = { total }\n"
    chance = random.Random(seed)
    for path in chance.choices(sorted(files), k=150):
        words = re.findall(r"\w+|.", files[path], re.DOTALL)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(words))
            words[at : at + chance.randint(0, 3)] = [chance.choice([*words, "é", "\r", "\0", ""])]
        seen = examined(files, {path: "".join(words) + "\n\n"})
        assert all(one.path in files and one.line >= 1 for one in seen.observations)
