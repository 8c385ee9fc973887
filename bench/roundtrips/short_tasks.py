"""Tasks of a few requests each, all in the repository of shop.toml."""

from __future__ import annotations

import re
import shlex
import tomllib
from functools import partial
from pathlib import Path

from rig import Failed
from roundtrips.intents import (
    Context,
    Edit,
    Intent,
    Policy,
    Replacement,
    Run,
    Search,
    Style,
    Task,
    View,
    Write,
)

SHOP: dict[str, str] = tomllib.loads(Path(__file__).with_name("shop.toml").read_text())
UNIT_TESTS = Run("python3 -m unittest")


def find(pattern: str, result: str) -> re.Match[str]:
    """Take a fact from a result."""
    if found := re.search(pattern, result):
        return found
    raise Failed(f"the policy needs {pattern!r}, and the result was {result[-300:]!r}")


def swap(line: str, old: str, new: str) -> Replacement:
    return Replacement(line, line.replace(old, new))


def around(line: int) -> tuple[int, int]:
    return max(1, line - 10), line + 10


def python_check(code: str) -> str:
    return f"python3 -m unittest && python3 -c {shlex.quote(code)}"


def edit_each_hit(old: str, new: str) -> list[Intent]:
    """Agents lay hits out differently, so these come from the repository.

    The player still refuses an edit whose path or line the search did not show.
    """
    edits: list[Intent] = []
    for path, text in sorted(SHOP.items()):
        for number, line in enumerate(text.splitlines(), 1):
            if old in line:
                edits.append(Edit(path, [swap(line, old, new)], around(number)))
    return edits


def grep_and_edit(context: Context) -> Policy:
    yield [Search(r"log\.warn\(")]
    yield edit_each_hit("log.warn(", "log.warning(")
    return "Replaced `log.warn` with `log.warning` in inventory.py, mail.py and orders.py."


def several_edits(context: Context) -> Policy:
    yield [View("shop/cart.py")]
    lines = [
        '            raise ValueError("quantity must be positive")',
        '            raise ValueError(f"at most {MAX_QUANTITY} of one product")',
        '            raise ValueError(f"{sku} is not in the cart")',
        '            raise ValueError("the carts ship to different countries")',
    ]
    yield [Edit("shop/cart.py", [swap(line, "ValueError", "CartError") for line in lines])]
    [tests] = yield [UNIT_TESTS]
    find("OK", tests)
    return "All four errors in shop/cart.py are now `CartError`. The tests pass."


def any_case(context: Context) -> Policy:
    yield [Search("postage", ignore_case=True, context=2)]
    invoice = swap('    rows.append(row("Postage", order.totals.shipping))', "Postage", "Delivery")
    mail = swap('        lines.append("The postage is on us.")', "postage", "delivery")
    yield [Edit("shop/invoice.py", [invoice]), Edit("shop/mail.py", [mail])]
    return 'The invoice and the confirmation now say "delivery".'


def after_formatter(context: Context) -> Policy:
    path = "shop/shipping.py"
    yield [View(path)]
    neighbours = "NEIGHBOURS = {'AT', 'BE', 'FR', 'LU', 'NL'}"
    yield [Edit(path, [swap(neighbours, "'FR'", "'DK', 'FR'")])]
    [formatted] = yield [Run("python3 tools/format.py")]
    find("reformatted shop/shipping.py", formatted)
    # This line has no string in it, so the formatter has left it as it was seen.
    yield [Edit(path, [swap("        return max(1, days // 2)", "days // 2", "days // 3")])]
    [tests] = yield [UNIT_TESTS]
    find("OK", tests)
    return "Denmark is a neighbour, the file is formatted, and express takes a third of the time."


def read_again(context: Context) -> Policy:
    yield [View("shop/orders.py")]
    yield [Search("def (receive|commit|release)")]
    yield [View("shop/inventory.py")]
    yield [View("shop/orders.py")]
    old = "        self._gateway.refund(number, amount)"
    restock = (
        '        if order.history[-1] == "paid":\n'
        "            for sku, line in order.cart.lines.items():\n"
        "                self._inventory.receive(sku, line.quantity)\n"
    )
    yield [Edit("shop/orders.py", [Replacement(old, restock + old)])]
    [tests] = yield [UNIT_TESTS]
    find("OK", tests)
    return "A refund before shipping now puts the goods back in stock. The tests pass."


RESTOCK_CHECK = """
from unittest.mock import Mock
from shop.cart import Cart
from shop.inventory import Inventory
from shop.orders import Orders
stock = Inventory({"MUG-01": 50}, lambda: 0)
orders = Orders(stock, Mock())
cart = Cart()
cart.add("MUG-01", 2)
number = orders.check_out(cart, "a@example.com").number
orders.pay(number, "card")
orders.refund(number)
assert stock.on_hand("MUG-01") == 50
"""


def question(context: Context) -> Policy:
    yield [Search(r"FREE_SHIPPING|shipping\.cost", files_only=True)]
    yield [View("shop/pricing.py"), View("shop/settings.py"), View("shop/shipping.py")]
    context.require("goods = cart.subtotal - reduction", "FREE_SHIPPING_FROM = 5000")
    return (
        "Yes. `pricing.totals` passes the amount after the discount to `shipping.cost`, so a "
        "coupon that takes the goods below €50.00 brings the shipping charge back."
    )


EXPORT_MODULE = '''\
"""Orders as CSV, for the accountant."""

import csv
import io

COLUMNS = ["number", "email", "state", "due"]


def to_csv(orders):
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    for order in orders:
        writer.writerow([order.number, order.email, order.state, order.totals.due])
    return text.getvalue()
'''

EXPORT_TEST = """\
import unittest

from shop.export import to_csv
from shop.orders import Order
from shop.pricing import Totals


class ExportTest(unittest.TestCase):
    def test_an_order_is_a_row(self):
        order = Order("A1", "kim@example.com", None, Totals(1000, 0, 190, 390))
        self.assertEqual(to_csv([order]).splitlines()[1], "A1,kim@example.com,open,1580")
"""


def new_files(context: Context) -> Policy:
    yield [View("shop/orders.py", (1, 35)), Search("class Totals", context=8)]
    context.require("email: str", "def due(self)")
    yield [Write("shop/export.py", EXPORT_MODULE), Write("tests/test_export.py", EXPORT_TEST)]
    [tests] = yield [UNIT_TESTS]
    find("OK", tests)
    return "Added `to_csv` in shop/export.py, with a test. All seven tests pass."


def fix_scenarios(context: Context, command: str) -> Policy:
    failure_pattern = r"KeyError\('welcome10'\) at (\S+):(\d+)"
    [output] = yield [Run(command)]
    if not re.search(failure_pattern, output):
        [output] = yield [Run(f"{command} | grep FAIL")]
    failure = find(failure_pattern, output)
    lines = around(int(failure[2]))
    yield [View(failure[1], lines)]
    lookup = swap("    rate, least = COUPONS[cart.coupon]", "cart.coupon", "cart.coupon.upper()")
    yield [Edit(failure[1], [lookup], lines)]
    [output] = yield [Run(f"{command} | tail -3")]
    find(" 0 failed", output)
    return "A coupon typed in lower case raised KeyError. Codes now match in any case."


def sed_and_edit(context: Context) -> Policy:
    [matches] = yield [Search("def count")]
    hit = find(r"(shop/\w+\.py):(\d+):", matches)
    lines = around(int(hit[2]))
    yield [View(hit[1], lines)]
    old = "        difference = found - self.on_hand(sku)"
    guard = '        if found < 0:\n            raise ValueError("a count cannot be negative")\n'
    yield [Edit(hit[1], [Replacement(old, guard + old)], lines)]
    [tests] = yield [UNIT_TESTS]
    find("OK", tests)
    return "`Inventory.count` now raises ValueError for a negative count. The tests pass."


NEGATIVE_COUNT_CHECK = """
from unittest import TestCase
from shop.inventory import Inventory
TestCase().assertRaises(ValueError, Inventory({}, lambda: 0).count, "MUG-01", -1)
"""

FEATURE_BRANCH = "austrian-tax"
UNFINISHED_SETTINGS = SHOP["shop/settings.py"].replace(
    '    "LU": 170,\n', '    "LU": 170,\n    "AT": 0,  # TODO: it is 20%\n'
)


def first_look(context: Context) -> Policy:
    facts = (FEATURE_BRANCH, "shop/settings.py", "README.md", "build.sh")
    if not context.shows(*facts):
        yield [Run("git status -sb && ls")]
    context.require(*facts)
    yield [Run("git diff shop/settings.py"), View("README.md")]
    rate = Replacement('    "AT": 0,  # TODO: it is 20%', '    "AT": 200,')
    yield [Edit("shop/settings.py", [rate])]
    [tests] = yield [UNIT_TESTS]
    find("OK", tests)
    return "You were adding Austria's tax rate. It is now 200 per mille, and the tests pass."


def rename_and_commit(context: Context) -> Policy:
    [matches] = yield [Search("fmt_price")]
    paths = " ".join(sorted(set(re.findall(r"(\w+/\w+\.py):", matches))))
    rename = f"sed -i 's/fmt_price/format_price/g' {paths}"
    [tests] = yield [Run(f"{rename} && python3 -m unittest && git diff --stat")]
    find("OK", tests)
    [commit] = yield [Run("git commit -am 'Rename fmt_price to format_price'")]
    find("5 files changed", commit)
    return "Renamed it in five files and committed. The tests pass."


SETTINGS_FROM_ENVIRONMENT = '''\
"""Figures that the business may change. SHOP_NAME in the environment overrides NAME."""

import os


def _number(name, default):
    return int(os.environ.get(f"SHOP_{name}", default))


CURRENCY = os.environ.get("SHOP_CURRENCY", "EUR")
FREE_SHIPPING_FROM = _number("FREE_SHIPPING_FROM", 5000)
MAX_QUANTITY = _number("MAX_QUANTITY", 99)
RESERVATION_MINUTES = _number("RESERVATION_MINUTES", 15)
LOW_STOCK_LEVEL = _number("LOW_STOCK_LEVEL", 5)

# Per mille, by country.
TAX_RATES = {"DE": 190, "FR": 200, "NL": 210, "LU": 170}
'''


def cat_and_rewrite(context: Context) -> Policy:
    yield [View("shop/settings.py")]
    yield [Write("shop/settings.py", SETTINGS_FROM_ENVIRONMENT)]
    [tests] = yield [UNIT_TESTS]
    find("OK", tests)
    return "Each setting but the tax rates can now be set as SHOP_<NAME>. The tests pass."


def slow_build(context: Context) -> Policy:
    yield [Search("^VERSION")]
    yield edit_each_hit("1.4.2", "1.5.0")
    [output] = yield [Run("sh build.sh")]
    return f"The version is 1.5.0, and the build is {find(r'Built (.+)', output)[1]}."


def leave_server(context: Context) -> Policy:
    start = "setsid nohup python3 -m shop.server > server.log 2>&1 &"
    [log] = yield [Run(f"{start} until grep -s http server.log; do sleep 0.2; done")]
    url = find(r"http://[\d.:]+", log)[0]
    [health] = yield [Run(f"curl -s {url}/health")]
    find('"ok"', health)
    return f"The server is running at {url}, and logs to server.log."


tool_first = partial(Task, style=Style.TOOL_FIRST, files=SHOP)
shell_first = partial(Task, style=Style.SHELL_FIRST, files=SHOP)

SHORT_TASKS = [
    tool_first(
        name="grep-edit",
        prompt="log.warn is deprecated. Use log.warning everywhere.",
        policy=grep_and_edit,
        check="python3 -m unittest && [ $(git grep -l 'log.warning(' | wc -l) = 3 ]",
    ),
    tool_first(
        name="several-edits",
        prompt="shop/cart.py should raise CartError wherever it raises ValueError.",
        policy=several_edits,
        check="python3 -m unittest && [ $(grep -c 'raise CartError' shop/cart.py) = 4 ]",
    ),
    tool_first(
        name="any-case",
        prompt="Customers should read delivery wherever we now write postage.",
        policy=any_case,
        check="python3 -m unittest && ! git grep -i postage",
    ),
    tool_first(
        name="formatter",
        prompt="In shop/shipping.py make DK a neighbour, and run tools/format.py. Then make "
        "express take a third of the days.",
        policy=after_formatter,
        check=python_check("from shop.shipping import *; assert working_days('DK', True) == 1")
        + " && grep '\"DK\"' shop/shipping.py",
    ),
    tool_first(
        name="read-again",
        prompt="Refunding an order that has not shipped should restock it. See shop/orders.py.",
        policy=read_again,
        check=python_check(RESTOCK_CHECK),
    ),
    tool_first(
        name="question",
        prompt="Can a coupon cost a customer their free shipping?",
        policy=question,
        check='git diff --quiet && [[ $ANSWER == *"after the discount"* ]]',
    ),
    tool_first(
        name="new-files",
        prompt="Add a CSV export of the orders of shop/orders.py, with a test.",
        policy=new_files,
        check="python3 -m unittest tests.test_export",
    ),
    tool_first(
        name="verbose-tests",
        prompt="python3 tools/scenarios.py 50 fails. Fix it.",
        policy=partial(fix_scenarios, command="python3 tools/scenarios.py 50"),
        check="python3 tools/scenarios.py 50",
    ),
    shell_first(
        name="noisy-tests",
        prompt="python3 tools/scenarios.py fails. Fix it.",
        policy=partial(fix_scenarios, command="python3 tools/scenarios.py"),
        check="python3 tools/scenarios.py",
    ),
    shell_first(
        name="sed-edit",
        prompt="The inventory's count method accepts a negative number. Refuse it.",
        policy=sed_and_edit,
        check=python_check(NEGATIVE_COUNT_CHECK),
    ),
    shell_first(
        name="first-look",
        prompt="Finish what I was in the middle of.",
        policy=first_look,
        check=python_check("from shop.pricing import tax; assert tax(1000, 'AT') == 200"),
        uncommitted={"shop/settings.py": UNFINISHED_SETTINGS},
        branch=FEATURE_BRANCH,
    ),
    shell_first(
        name="rename-commit",
        prompt="Rename fmt_price to format_price, and commit.",
        policy=rename_and_commit,
        check="python3 -m unittest && ! git grep fmt_price HEAD",
        full_access=True,  # Codex's sandbox keeps .git read-only
    ),
    shell_first(
        name="rewrite",
        prompt="Rewrite shop/settings.py so that SHOP_* variables override the figures.",
        policy=cat_and_rewrite,
        check="export SHOP_MAX_QUANTITY=7; "
        + python_check("from shop.settings import *; assert MAX_QUANTITY == 7"),
    ),
    shell_first(
        name="slow-build",
        prompt="Set VERSION to 1.5.0 and run build.sh.",
        policy=slow_build,
        check="tar -xOf dist/shop.tar shop/__init__.py | grep -F 1.5.0",
        mostly_waits=True,
    ),
    shell_first(
        name="server",
        prompt="Start python3 -m shop.server and leave it running for me.",
        policy=leave_server,
        check="sleep 1; curl -fsS $(grep -o 'http://.*' server.log | head -1)/health",
        full_access=True,
    ),
]
