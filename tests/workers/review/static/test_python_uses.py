import pytest

CART = """\
RATE = 2


def total(items, tax=0):
    return items


class Cart:
    def __init__(self, owner):
        self.owner = owner

    def add(self, item):
        return self.check(item)

    def check(self, item):
        return item
"""
RENAME = {"shop/cart.py": ("def total", "def amount")}
IMPORT = "from shop.cart import total\n"


def shop(use, **more):
    return {"shop/__init__.py": "", "shop/cart.py": CART, "app.py": use, **more}


@pytest.mark.parametrize(
    ("use", "change", "finding"),
    [
        (IMPORT, ("def total", "def amount"), "app.py:1 `shop/cart.py` has no `total`"),
        (
            "from shop import cart\ncart.RATE\n",
            ("RATE", "R"),
            "app.py:2 `shop/cart.py` has no `RATE`",
        ),
        (
            "import shop.cart\nshop.cart.RATE\n",
            ("RATE", "R"),
            "app.py:2 `shop/cart.py` has no `RATE`",
        ),
        (IMPORT, None, "app.py:1 The module `shop.cart` does not exist"),
        ("from shop import cart\n", None, "app.py:1 `shop/__init__.py` has no `cart`"),
        (
            f"{IMPORT}total(1, tax=2)\n",
            ("tax", "vat"),
            "app.py:2 A call of `total` passes `tax`, which it does not take",
        ),
        (
            f"{IMPORT}total(1)\n",
            ("tax=0", "tax"),
            "app.py:2 A call of `total` lacks the argument `tax`",
        ),
        (
            f"{IMPORT}total(1, 2)\n",
            ("tax=0", "*, tax=0"),
            "app.py:2 A call of `total` has too many arguments: 2, where it takes 1",
        ),
        (
            "from shop.cart import Cart\nCart(1)\n",
            ("self, owner", "self, owner, size"),
            "app.py:2 A call of `Cart` lacks the argument `size`",
        ),
        ("", ("def check", "def verify"), "shop/cart.py:13 `Cart` has no `check`"),
        (
            "",
            ("check(self, item", "check(self, item, how"),
            "shop/cart.py:13 A call of `check` lacks the argument `how`",
        ),
        (
            "from shop.cart import Cart\nc = Cart(1)\nc.add(2)\n",
            ("def add", "def put"),
            "app.py:3 `Cart` has no `add`",
        ),
    ],
)
def test_what_is_gone_or_changed_is_found_where_it_is_still_used(found, use, change, finding):
    assert found(shop(use), {"shop/cart.py": change}) == [finding]


@pytest.mark.parametrize(
    "use",
    [
        "try:\n    from shop.cart import total\nexcept ImportError:\n    total = None\n",
        "from shop import cart\nif hasattr(cart, 'total'):\n    cart.total(1)\n",
        "from shop import cart\nhasattr(cart, 'total') and cart.total(1)\n",
        "import pytest\nwith pytest.raises(ImportError):\n    from shop.cart import total\n",
        "from shop import cart\ncart.total = len\ncart.total([])\n",
        "from shop import cart\ndef f(cart):\n    return cart.total\n",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from shop.cart import total\n",
        "from elsewhere import total\n",
        "# from shop.cart import total\n'cart.total'\n",
        "try:\n    from shop import cart\nexcept OSError:\n    import cart\ncart.total\n",
    ],
)
def test_a_use_that_may_be_sound_is_left_alone(found, use):
    assert found(shop(use), RENAME) == []


@pytest.mark.parametrize(
    "instead",
    [
        "from shop.sums import total\n",
        "from shop.sums import *\n",
        "from math import *\n",
        "def __getattr__(name):\n    return len\n",
        "globals()['to' + 'tal'] = len\n",
        "if True:\n    total = len\n",
        "a, (b, total) = 1, (2, len)\n",
        "def start():\n    global total\n    total = len\n",
        "import lazy\nlazy.attach(__name__)\n",
        "import lazy\n__getattr__, __dir__ = lazy.attach()\n",
        "type total = int\n",
    ],
)
def test_a_name_may_be_given_in_another_way(found, instead):
    change = {"shop/cart.py": instead, "shop/sums.py": "def total(items): ...\n"}
    assert found(shop(IMPORT), change) == []


@pytest.mark.parametrize(
    "instead",
    [
        {"shop/cart/__init__.py": CART},
        {"shop/cart.pyx": CART},
        {".gitignore": "/shop/cart.py\n"},
        {"setup.py": "print('shop.cart')\n"},
        {"shop/__init__.py": "import sys\nsys.modules['shop.cart'] = sys\n"},
    ],
)
def test_a_module_may_be_given_in_another_way(found, instead):
    assert found(shop(IMPORT), {"shop/cart.py": None, **instead}) == []


def test_a_copied_library_may_become_a_dependency(found):
    files = {"six.py": "PY2 = False\n", "app.py": "import six\n"}
    assert found(files, {"six.py": None}) == ["app.py:1 The module `six` does not exist"]
    assert found(files, {"six.py": None, "requirements.txt": "six\n"}) == []


def test_a_lost_star_loses_its_names(found):
    files = shop("from shop import total\n") | {"shop/__init__.py": "from .cart import *\n"}
    assert found(files, {"shop/__init__.py": ""}) == ["app.py:1 `shop/__init__.py` has no `total`"]


@pytest.mark.parametrize(
    ("line", "title"),
    [
        ("from .cart import amount", "`shop/cart.py` has no `amount`"),
        ("from .basket import total", "The module `.basket` does not exist"),
        ("from . import basket", "`shop/__init__.py` has no `basket`"),
        ("from .cart import total; total()", "A call of `total` lacks the argument `items`"),
        ("from ._version import number", None),
        ("from .cart_pb2 import Cart", None),
        ("import basket", None),
        ("from .cart import total; total(*[1]); total(**{}); total(x for x in [])", None),
        ("from .cart import Cart; Cart.add(Cart(1), 2); k = Cart; k.add(1, 2); Cart(1)()", None),
    ],
)
def test_new_code_is_held_to_what_is_there(found, line, title):
    assert found(shop(""), {"shop/new.py": f"{line}\n"}) == [f"shop/new.py:1 {title}"] * bool(title)


def test_an_argument_on_a_line_of_its_own_counts(found):
    files = shop(f"{IMPORT}total(\n    1,\n    tax=2,\n)\n")
    assert found(files, {"app.py": ("    1,\n", "")}) == [
        "app.py:2 A call of `total` lacks the argument `items`"
    ]


def test_a_fault_that_was_there_is_not_the_changes(found):
    files = shop("from shop.cart import lost\n")
    assert found(files, {"app.py": ("lost", "lost, RATE")}) == []
    assert found(files, {"app.py": "", "main.py": files["app.py"]}) == []


@pytest.mark.parametrize(
    "change",
    [
        ("def total(items, tax=0)", "@staticmethod\n@print\ndef total(context, items)"),
        ("tax=0", "**rest"),
        ("tax=0", "size=1, tax=0"),
    ],
)
def test_a_call_may_still_fit(found, change):
    assert found(shop(f"{IMPORT}total(1, tax=2)\n"), {"shop/cart.py": change}) == []


def test_a_method_may_come_from_a_subclass_or_a_library(found):
    gone = {"shop/cart.py": ("def check", "def verify")}
    below = "from shop.cart import Cart\nclass Big(Cart):\n    def check(self, item): ...\n"
    assert found(shop(below), gone) == []
    assert found(shop("") | {"shop/cart.py": CART.replace("Cart:", "Cart(dict):")}, gone) == []


def test_a_file_that_is_named_after_a_library_is_not_that_library(found):
    files = {"celery.py": "from celery import Celery\n", "tools/yaml.py": "", "json.py": ""}
    new = "from celery import task\nfrom yaml import load\nfrom json import dumps\n"
    assert found(files, {"tasks.py": new}) == []


def test_a_package_may_rebind_the_name_of_its_module(found):
    files = shop("") | {"shop/__init__.py": "from .cart import Cart\ncart = cart = Cart(1)\n"}
    assert found(files, {"app.py": "from shop import cart\ncart.owner\n"}) == []


def test_a_file_that_cannot_be_read_may_hold_anything(found):
    assert found(shop("") | {"shop/big.py": None}, {"app.py": "from shop.big import x\n"}) == []


def test_one_fault_is_one_finding_however_many_files_have_it(examined):
    files = shop(IMPORT, **{f"use{n:03}.py": IMPORT for n in range(120)})
    seen = examined(files, RENAME)
    [finding] = seen.observations
    assert (finding.severity, finding.evidence) == ("high", "static")
    assert "`use000.py:1`" in finding.body
    assert seen.unchecked == ("uses of `total` beyond the first 100 files",)
