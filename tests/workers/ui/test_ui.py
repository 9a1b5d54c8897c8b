import pytest

from tests.support.workspace import Toolbox

HOSTILE = "<script>alert(1)</script>\"' & {{ 7 * 7 }}"


@pytest.fixture
def call(tmp_path, home):
    with Toolbox(tmp_path, home, "ui") as box:
        yield box


@pytest.mark.parametrize("kind", ["button", "form", "chart", "dashboard"])
def test_text_stays_text(call, kind):
    fields = [{"name": HOSTILE}, {"name": "b", "label": HOSTILE, "options": [HOSTILE]}]
    data = [{"label": HOSTILE, "value": 1}]
    html = call("generate_ui_component", kind=kind, title=HOSTILE, fields=fields, data=data).text
    assert "<script>" not in html and "&lt;script&gt;" in html and "{{ 7 * 7 }}" in html


def test_a_generated_form_reads_back(call):
    fields = [
        {"name": HOSTILE, "label": "Émail", "type": "email", "required": True},
        {"name": "size", "label": "Size", "type": "select", "options": ["S", "L"]},
    ]
    html = call("generate_ui_component", kind="form", title="Order", fields=fields).data["html"]
    (form,) = call("extract_ui_data", html=html).data["forms"]
    assert form["fields"] == [*fields, {"type": "submit", "label": "Submit"}]


def test_bars_are_to_scale_around_zero(call):
    data = [{"label": 2025, "value": -10}, {"label": "Up", "value": 30}]
    html = call("generate_ui_component", kind="chart", title="Profit", data=data).text
    assert "margin-left: 0.0%; width: 25.0%" in html and "margin-left: 25.0%; width: 75.0%" in html
    assert "needs data" in call("generate_ui_component", kind="chart", title="Empty").text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_untidy_html_is_read_as_a_browser_would(call, tmp_path, encoding):
    html = """<table><tr><th rowspan=2>Café<th colspan=2>Sales<tr><td>1<b>0</b><td>a<br>b</table>
    <ul><li>One<ol><li>Inner</ol><li>Two<script>hidden()</script></ul>"""
    (tmp_path / "a.html").write_bytes(html.encode(encoding))
    assert call("extract_ui_data", path="a.html").data == {
        "tables": [{"caption": "", "rows": [["Café", "Sales", "Sales"], ["Café", "10", "a b"]]}],
        "forms": [],
        "lists": [[{"text": "One", "items": ["Inner"]}, "Two"]],
    }


def test_a_latin_1_declaration_means_windows_1252(call, tmp_path):
    (tmp_path / "a.html").write_bytes(b"<meta charset=iso-8859-1><ul><li>5 \x80</ul>")
    assert call("extract_ui_data", path="a.html").data["lists"] == [["5 €"]]


def test_enormous_spans_are_refused(call):
    html = "<table><tr><td rowspan=999 colspan=999>" + "<tr>" * 999
    assert "200,000 cells" in call("extract_ui_data", html=html).text
