import shutil

import pytest

from workers.review.evidence import Proof, Reproduction
from workers.review.proving.checks import Checks
from workers.review.proving.pair import Notes, Spot
from workers.review.proving.reproducing import Reproducer

NEW = "\ndef half(n):\n    if n < 0:\n        raise ValueError\n    return n // 3\n"
FLAKY = "import os, shop\nshop.tax(1)\nos.mkdir(os.environ['TMPDIR'] + '/once')\n"
SCRIPTS = {
    (2, "import shop\nassert shop.tax(100) == 20"): None,
    (2, "import shop\nassert shop.tax(0) == 0"): "It passes on the changed code",
    (2, "import shop\nassert shop.tax(100) == 7"): "It also fails on the code before",
    (2, "assert '// 5' in open('src/shop/__init__.py').read()"): "It does not run the changed",
    (2, "import shop\nshop.tax(1)\nnonsense"): "It fails by a fault of its own",
    (2, "import shop\nshop.tax(1"): "It fails by a fault of its own",
    (2, f"{FLAKY}assert shop.tax(100) == 20"): "It also fails on the code before",
    (7, "import shop\nassert shop.half(6) == 3"): None,
    (7, "import shop\nshop.half(-1)"): "The new code refuses that input",
    (7, "import shop\nassert shop.tax(100) == 20"): "It does not run the changed",
}


def test_a_script_proves_only_what_it_runs_and_only_the_change_breaks(versions):
    async def work(pair):
        judge = Reproducer(pair, []).judge
        return [await judge(Spot(path, line), Reproduction(code=code)) for line, code in SCRIPTS]

    path, old = "src/shop/__init__.py", "def tax(net):\n    return net // 5\n"
    rulings = versions({path: old}, {path: old.replace("5", "4") + NEW}, work)

    for ruling, refusal in zip(rulings, SCRIPTS.values(), strict=True):
        assert ruling.startswith(refusal) if refusal else isinstance(ruling, Proof), ruling
    assert rulings[0].command.startswith("PYTHONPATH=src python - <<'END'\nimport shop\n")
    assert "AssertionError" in rulings[0].head_output


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_in_another_language_the_reproduction_is_a_test_file(versions):
    def test(name, claim):
        return (
            "const { tax } = require('./shop.js')\n"
            f"require('node:test')('{name}', () => require('node:assert').ok({claim}))\n"
        )

    async def work(pair):
        await (checks := Checks(pair, Notes())).compare(["node --test"])
        judge, code = Reproducer(pair, checks.suites).judge, test("fifth", "tax(100) === 20")
        paths = ("new.test.js", "shop.js", "../new.test.js")
        return [await judge(Spot("shop.js", 2), Reproduction(code=code, path=p)) for p in paths]

    shop = "function tax(net) {\n  return net / 5\n}\nmodule.exports = { tax }\n"
    base = {"shop.js": shop, "shop.test.js": test("zero", "tax(0) === 0")}
    proof, *refused = versions(base, {"shop.js": {"5": "4"}}, work)

    assert proof.command.startswith("cat > new.test.js <<'END'\n"), proof
    assert all("is not the path of a new test file" in one for one in refused)
