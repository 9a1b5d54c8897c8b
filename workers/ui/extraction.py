"""Tables, forms and lists out of HTML, as plain data."""

from collections.abc import Callable
from typing import Any

from workers.toolkit.factory import ToolError, require

MAX_CELLS = 200_000
_BREAKING = ["br", "p", "div", "li", "td", "th", "tr"]


def extract(html: str, kinds: tuple[str, ...]) -> dict[str, Any]:
    # lxml closes an unclosed <td> or <li> as browsers do, and Python's own parser does not.
    require("lxml", "ui")
    page = require("bs4", "ui").BeautifulSoup(html, "lxml")
    for element in page.find_all(_BREAKING):
        element.insert(0, " ")
        element.append(" ")
    labels = {one["for"]: one for one in reversed(page("label", attrs={"for": True}))}
    readers: dict[str, Callable[[], Any]] = {
        "tables": lambda: [_table(one) for one in page.find_all("table")],
        "forms": lambda: [_form(one, labels) for one in page.find_all("form")],
        "lists": lambda: [_list(one) for one in page(["ul", "ol"]) if not one.find_parent("li")],
    }
    return {kind: readers[kind]() for kind in kinds}


def _text(element: Any, without: tuple[str, ...] = ()) -> str:
    skipped = {id(text) for inner in without for one in element(inner) for text in one.strings}
    return " ".join("".join(one for one in element.strings if id(one) not in skipped).split())


def _table(table: Any) -> dict[str, Any]:
    """A cell that spans rows or columns is repeated in each, so that columns line up."""
    rows = [row for row in table("tr") if row.find_parent("table") is table]
    grid: list[dict[int, str]] = [{} for _ in rows]
    cells = 0
    for top, row in enumerate(rows):
        left = 0
        for cell in row(["th", "td"], recursive=False):
            while left in grid[top]:
                left += 1
            spanned = dict.fromkeys(range(left, left + _span(cell, "colspan")), _text(cell))
            for below in grid[top : top + _span(cell, "rowspan")]:
                below.update(spanned)
                cells += len(spanned)
            if cells > MAX_CELLS:
                raise ToolError(f"A table has more than {MAX_CELLS:,} cells.")
    caption = table.find("caption", recursive=False)
    return {
        "caption": _text(caption) if caption else "",
        "rows": [[row.get(column, "") for column in range(max(row) + 1)] for row in grid if row],
    }


def _span(cell: Any, name: str) -> int:
    value = cell.get(name, "").strip()[:9]
    return max(1, min(int(value), 1_000)) if value.isdecimal() else 1


def _form(form: Any, labels: dict[str, Any]) -> dict[str, Any]:
    return {
        "action": form.get("action", ""),
        "method": form.get("method", "get").lower(),
        "fields": [_field(one, labels) for one in form(["input", "select", "textarea", "button"])],
    }


def _field(control: Any, labels: dict[str, Any]) -> dict[str, Any]:
    named = labels.get(control.get("id"))
    label = control if control.name == "button" else named or control.find_parent("label")
    chosen = control.find("option", selected=True)
    value = control.get_text() if control.name == "textarea" else control.get("value")
    described = {
        "name": control.get("name"),
        "type": control.get("type", "text" if control.name == "input" else control.name),
        "label": _text(label, ("select", "textarea")) if label else control.get("aria-label"),
        "value": chosen.get("value", _text(chosen)) if chosen else value,
        "options": [_text(option) for option in control("option")],
        "required": control.has_attr("required"),
        "checked": control.has_attr("checked"),
    }
    return {key: one for key, one in described.items() if one}


def _list(element: Any, depth: int = 0) -> list[Any]:
    items: list[Any] = []
    for item in element("li", recursive=False):
        text = _text(item, ("ul", "ol"))
        inner = [one for one in item(["ul", "ol"]) if one.find_parent("li") is item and depth < 20]
        nested = [entry for one in inner for entry in _list(one, depth + 1)]
        items.append({"text": text, "items": nested} if nested else text)
    return items
