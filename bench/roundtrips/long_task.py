"""A session that reads, edits and tests twice as much as the window holds."""

from __future__ import annotations

import random
from string import Template

from roundtrips.intents import Context, Edit, Intent, Policy, Replacement, Run, Style, Task, View

RESOURCES = """
account agreement appointment article asset attachment award badge booking budget bundle campaign
carrier certificate channel claim comment contact contract coupon course customer dashboard deal
department deployment device discount dispute document donation driver employee estimate event
expense feedback fleet folder forecast grant guest holiday incident inspection invoice lead lease
license listing loan location machine manifest meeting member milestone offer order pallet parcel
partner payment payout permit plan product project quote receipt refund region rental report
reservation room route schedule sensor shift shipment supplier survey tariff ticket timesheet
vehicle vendor voucher warehouse
""".split()
MODULES_AT_ONCE = 2
FIELDS_IN_A_MODULE = 16

# Each kind of field: its names, a valid value, an invalid one, and the body of its validator.
FIELD_KINDS = [
    (
        "title reference notes label description external_id city category",
        '"North wing"',
        '""',
        """\
    if not isinstance(value, str):
        raise Invalid("$field", "must be text")
    value = " ".join(value.split())
    if not value:
        raise Invalid("$field", "must not be empty")
    if len(value) > $limit:
        raise Invalid("$field", f"has {len(value)} characters, and at most $limit fit")
    return value""",
    ),
    (
        "quantity priority capacity amount_cents weight_grams position retries",
        "3",
        "-1",
        """\
    if isinstance(value, bool) or not isinstance(value, int):
        raise Invalid("$field", "must be a whole number")
    if not 0 <= value <= $limit:
        raise Invalid("$field", "must be between 0 and $limit")
    return value""",
    ),
    (
        "starts_on ends_on due_on reviewed_on renewed_on",
        '"2026-03-14"',
        '"soon"',
        """\
    try:
        day = date.fromisoformat(value)
    except (TypeError, ValueError) as error:
        raise Invalid("$field", "must be a date in ISO format") from error
    if day.year < 2000:
        raise Invalid("$field", "is before our records begin")
    return day.isoformat()""",
    ),
    (
        "owner_email billing_email approver_email contact_email",
        '"kim@example.com"',
        '"kim"',
        """\
    local, at, domain = str(value).strip().partition("@")
    if not (local and at and "." in domain):
        raise Invalid("$field", "must be an email address")
    if len(local) > $limit:
        raise Invalid("$field", "is too long")
    return f"{local}@{domain.lower()}\"""",
    ),
    (
        "tags regions watchers channels",
        '["a", "b"]',
        '"a"',
        """\
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise Invalid("$field", "must be a list of names")
    names = sorted({item.strip().lower() for item in value if item.strip()})
    if len(names) > $limit:
        raise Invalid("$field", "may hold at most $limit names")
    return names""",
    ),
]

MODULE = Template('''\
"""The /${name}s endpoints."""

import csv
import io
from datetime import date

from api.core import Conflict, Forbidden, Invalid, NotFound

TABLE = "${name}s"
PAGE_SIZE = $page_size
REQUIRED = $required
STATES = {
    "draft": ("active", "archived"),
    "active": ("suspended", "archived"),
    "suspended": ("active", "archived"),
    "archived": (),
}


$validators


VALIDATORS = {
$validator_table
}


def clean(payload, partial=False):
    """The valid fields of a request. All problems are reported together."""
    unknown = sorted(payload.keys() - VALIDATORS.keys())
    problems = [Invalid(field, "is not a field of a $name") for field in unknown]
    if not partial:
        problems += [Invalid(field, "is required") for field in REQUIRED if field not in payload]
    values = {}
    for field, validate in VALIDATORS.items():
        if field in payload:
            try:
                values[field] = validate(payload[field])
            except Invalid as problem:
                problems.append(problem)
    if problems:
        raise Invalid.of(problems)
    return values


def load(request, ${name}_id):
    """A $name of another tenant looks the same as one that does not exist."""
    $name = request.store.get(TABLE, ${name}_id)
    if $name is None or $name["tenant"] != request.tenant:
        raise NotFound(f"no $name {${name}_id}")
    return $name


def present($name):
    shown = {field: $name.get(field) for field in VALIDATORS}
    return {"id": $name["id"], "state": $name["state"], "version": $name["version"], **shown}


def create_$name(request, payload):
    if "${name}s:write" not in request.scopes:
        raise Forbidden("creating a $name needs ${name}s:write")
    values = clean(payload)
    for other in request.store.all(TABLE):
        if other["tenant"] == request.tenant and other.get("$key") == values["$key"]:
            raise Conflict(f"$name {other['id']} has the same $key")
    record = {**values, "tenant": request.tenant, "state": "draft", "version": 1}
    return present(request.store.insert(TABLE, record))


def get_$name(request, ${name}_id):
    return present(load(request, ${name}_id))


def list_${name}s(request, state=None, order_by="id", after=None):
    """One page, and the cursor of the next if there is one."""
    if state is not None and state not in STATES:
        raise Invalid("state", f"must be one of {', '.join(STATES)}")
    if order_by not in ("id", *REQUIRED):
        raise Invalid("order_by", "must be id or a required field")
    found = [
        $name
        for $name in request.store.all(TABLE)
        if $name["tenant"] == request.tenant and state in (None, $name["state"])
    ]
    found.sort(key=lambda $name: ($name[order_by], $name["id"]))
    start = int(after or 0)
    page = found[start : start + PAGE_SIZE]
    cursor = str(start + PAGE_SIZE) if start + PAGE_SIZE < len(found) else None
    return {"items": [present($name) for $name in page], "next": cursor, "total": len(found)}


def update_$name(request, ${name}_id, payload, version):
    if "${name}s:write" not in request.scopes:
        raise Forbidden("changing a $name needs ${name}s:write")
    $name = load(request, ${name}_id)
    if $name["version"] != version:
        raise Conflict(f"the $name is at version {$name['version']}; load it again")
    if $name["state"] == "archived":
        raise Conflict("an archived $name cannot change")
    changes = clean(payload, partial=True)
    $name.update(changes, version=version + 1)
    return present($name)


def move_$name(request, ${name}_id, state):
    $name = load(request, ${name}_id)
    allowed = STATES[$name["state"]]
    if state not in allowed:
        raise Conflict(f"from {$name['state']} it can become: {', '.join(allowed) or 'nothing'}")
    $name["state"] = state
    $name["version"] += 1
    return present($name)


def delete_$name(request, ${name}_id):
    if "${name}s:admin" not in request.scopes:
        raise Forbidden("deleting a $name needs ${name}s:admin")
    $name = load(request, ${name}_id)
    if $name["state"] == "active":
        raise Conflict("suspend or archive the $name first")
    request.store.delete(TABLE, $name["id"])


def import_${name}s(request, rows):
    """Create what is valid, and say which rows were not."""
    created, rejected = [], []
    for number, row in enumerate(rows, start=1):
        try:
            created.append(create_$name(request, row)["id"])
        except (Conflict, Invalid) as problem:
            rejected.append({"row": number, "reason": str(problem)})
    return {"created": created, "rejected": rejected}


def export_${name}s(request):
    text = io.StringIO()
    writer = csv.DictWriter(text, ["id", "state", "version", *VALIDATORS])
    writer.writeheader()
    cursor = "0"
    while cursor is not None:
        page = list_${name}s(request, after=cursor)
        writer.writerows(page["items"])
        cursor = page["next"]
    return text.getvalue()
''')

TEST = Template("""\
from api import ${name}s
from tests.base import ResourceTest


class Test(ResourceTest.Cases):
    module = ${name}s
    name = "$name"
    valid = {$valid}
    invalid = {$invalid}
""")

CORE = '''\
"""What every endpoint shares."""

from collections import defaultdict


class Conflict(Exception):
    pass


class Forbidden(Exception):
    pass


class NotFound(Exception):
    pass


class Invalid(Exception):
    def __init__(self, field, reason):
        super().__init__(f"{field} {reason}")

    @classmethod
    def of(cls, problems):
        return cls("the request", "is invalid: " + "; ".join(map(str, problems)))


class Store:
    def __init__(self):
        self.tables = defaultdict(dict)

    def insert(self, table, record):
        record["id"] = max(self.tables[table], default=0) + 1
        self.tables[table][record["id"]] = record
        return record

    def get(self, table, key):
        return self.tables[table].get(key)

    def all(self, table):
        return list(self.tables[table].values())

    def delete(self, table, key):
        del self.tables[table][key]


class Request:
    def __init__(self, store, tenant, scopes):
        self.store = store
        self.tenant = tenant
        self.scopes = scopes
        self.events = []

    def audit(self, action, key, fields=()):
        """Record who did what, as in audit("order.updated", 7, ["notes"])."""
        self.events.append((action, key, sorted(fields)))
'''

TEST_BASE = """\
import unittest

from api.core import Conflict, Forbidden, Invalid, NotFound, Request, Store


class ResourceTest:
    class Cases(unittest.TestCase):
        def setUp(self):
            scopes = {f"{self.name}s:write", f"{self.name}s:admin"}
            self.request = Request(Store(), "acme", scopes)
            self.id = self.call("create", self.valid)["id"]

        def call(self, verb, *arguments):
            return getattr(self.module, f"{verb}_{self.name}")(self.request, *arguments)

        def test_a_duplicate_is_a_conflict(self):
            self.assertRaises(Conflict, self.call, "create", self.valid)

        def test_each_invalid_value_is_refused(self):
            for field, value in self.invalid.items():
                self.assertRaises(Invalid, self.call, "update", self.id, {field: value}, 1)

        def test_a_stale_version_is_a_conflict(self):
            self.assertRaises(Conflict, self.call, "update", self.id, {}, 7)

        def test_other_tenants_see_nothing(self):
            self.request.tenant = "other"
            self.assertRaises(NotFound, self.call, "get", self.id)

        def test_deleting_needs_the_admin_scope(self):
            self.request.scopes = set()
            self.assertRaises(Forbidden, self.call, "delete", self.id)

        def test_an_active_one_cannot_be_deleted(self):
            self.call("move", self.id, "active")
            self.assertRaises(Conflict, self.call, "delete", self.id)

        def test_an_update_is_audited(self):
            self.call("update", self.id, self.valid, 1)
            event = (f"{self.name}.updated", self.id, sorted(self.valid))
            self.assertEqual(self.request.events, [event])

        def test_a_deletion_is_audited(self):
            self.call("delete", self.id)
            self.assertEqual(self.request.events, [(f"{self.name}.deleted", self.id, [])])
"""

PROMPT = (
    "Every update and delete in api/ must leave an audit event, with the helper in api/core.py. "
    "Read each module before you change it, and run its tests."
)


def module_path(name: str) -> str:
    return f"api/{name}s.py"


def resource_files(name: str) -> dict[str, str]:
    """A module and its tests. The name seeds the choices, so every run has the same files."""
    chance = random.Random(name)
    every_field = [(field, kind) for kind in FIELD_KINDS for field in kind[0].split()]
    validators = []
    valid = {}
    invalid = {}
    for field, (_, good, bad, body) in chance.sample(every_field, FIELDS_IN_A_MODULE):
        filled = Template(body).substitute(field=field, limit=chance.choice([40, 64, 120, 500]))
        validators.append(f"def validate_{field}(value):\n{filled}")
        valid[field] = good
        invalid[field] = bad
    fields = list(valid)
    module = MODULE.substitute(
        name=name,
        key=fields[0],
        page_size=chance.choice([20, 25, 50, 100]),
        required=str(tuple(fields[:3])).replace("'", '"'),
        validators="\n\n\n".join(validators),
        validator_table="\n".join(f'    "{field}": validate_{field},' for field in fields),
    )
    test = TEST.substitute(
        name=name,
        valid=", ".join(f'"{field}": {value}' for field, value in valid.items()),
        invalid=", ".join(f'"{field}": {value}' for field, value in invalid.items()),
    )
    return {module_path(name): module, f"tests/test_{name}s.py": test}


def repository() -> dict[str, str]:
    files = {
        ".gitignore": "__pycache__/\n",
        "api/__init__.py": "",
        "api/core.py": CORE,
        "tests/__init__.py": "",
        "tests/base.py": TEST_BASE,
    }
    for name in RESOURCES:
        files |= resource_files(name)
    return files


def audit_edit(name: str) -> Edit:
    update = f"    {name}.update(changes, version=version + 1)"
    delete = f'    request.store.delete(TABLE, {name}["id"])'
    replacements = [
        Replacement(update, f'{update}\n    request.audit("{name}.updated", {name}_id, changes)'),
        Replacement(delete, f'{delete}\n    request.audit("{name}.deleted", {name}_id)'),
    ]
    return Edit(module_path(name), replacements)


def audit_everything(context: Context) -> Policy:
    yield [Run("ls api/*.py"), View("api/core.py")]
    context.require("def audit(self, action, key, fields=()):")
    for start in range(0, len(RESOURCES), MODULES_AT_ONCE):
        names = RESOURCES[start : start + MODULES_AT_ONCE]
        views: list[Intent] = [View(module_path(name)) for name in names]
        yield views
        yield [audit_edit(name) for name in names]
        yield [Run("python3 -m unittest -v " + " ".join(f"tests.test_{name}s" for name in names))]
    yield [Run("python3 -m unittest 2>&1 | tail -3; git diff --shortstat")]
    return f"All {len(RESOURCES)} modules now audit updates and deletions. The tests pass."


SUMMARY = f"""\
## Goal
{PROMPT}

## What is known
- `Request.audit(action, key, fields=())` in api/core.py appends `(action, key, sorted(fields))` to
  `request.events`. Actions are named `<resource>.updated` and `<resource>.deleted`.
- Each module has validators, `clean`, `load`, `present`, and the handlers create, get, list,
  update, move, delete, import and export. Only update and delete are to be audited.
- In `update_<resource>`, the call goes after `<resource>.update(changes, version=version + 1)`:
  `request.audit("<resource>.updated", <resource>_id, changes)`. It must come after the checks of
  scope, version and state, so that a refused request leaves no event.
- In `delete_<resource>`, it goes after `request.store.delete(TABLE, <resource>["id"])`:
  `request.audit("<resource>.deleted", <resource>_id)`.
- The tests of api/<resource>s.py are `python3 -m unittest -v tests.test_<resource>s`. There are
  eight for each, from tests/base.py. Two of them, `test_an_update_is_audited` and
  `test_a_deletion_is_audited`, fail until the module is changed.

## Progress
The modules are taken two at a time in alphabetical order: read both, edit both, run their tests.
Every module that was changed has passed its tests. No test was changed, nothing was committed, and
no other fault was found. The modules are:
{chr(10).join(f"- {module_path(name)}" for name in RESOURCES)}

## Next
Go on with the pair that was under way, then the rest. At the end run the whole suite, check the
size of the diff, and tell the user how many modules changed.
"""

LONG_TASK = Task(
    name="long-session",
    style=Style.TOOL_FIRST,
    prompt=PROMPT,
    policy=audit_everything,
    check="python3 -m unittest --failfast",
    files=repository(),
    summary=SUMMARY,
)
