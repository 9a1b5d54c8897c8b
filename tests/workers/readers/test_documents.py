import base64
import io
import zipfile

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from fpdf import FPDF
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from workers.readers.paging import paginate


def make_pdf(pages, password=None):
    pdf = FPDF()
    pdf.set_font("helvetica", size=4)
    if password is not None:
        pdf.set_encryption(owner_password="owner", user_password=password)
    for page in pages:
        pdf.add_page()
        if isinstance(page, str):
            pdf.multi_cell(0, 1.5, page)
        elif isinstance(page, list):
            with pdf.table(page):
                pass
        else:
            pdf.image(page)
    return bytes(pdf.output())


def make_zip(name, megabytes):
    packed = io.BytesIO()
    archive = zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open(name, "w") as entry:
        for _ in range(megabytes):
            entry.write(bytes(1 << 20))
    return packed.getvalue()


def test_a_pdf_with_accents_a_table_and_a_scanned_page(call, tmp_path):
    table = [["Ville", "Prix"], ["Orléans", "12"]]
    (tmp_path / "a.pdf").write_bytes(make_pdf(["Résumé", table, Image.new("L", (9, 9))], ""))
    text = call("read_document", path="a.pdf").text
    assert text.startswith("--- page 1 ---\nRésumé\n--- page 2 ---\nVille Prix\nOrléans 12\n")
    assert text.endswith("[no text: blank or scanned]\n[3 pages; the end]")
    assert "the last is 3" in call("read_document", path="a.pdf", page=4).text


def test_following_the_marks_reads_every_word_once(call, tmp_path):
    words = [f"word{number}" for number in range(2_200)]
    pages = [" ".join(part) for part in (words[:300], words[300:1_900], words[1_900:])]
    (tmp_path / "a.pdf").write_bytes(make_pdf(pages))
    read, onward = [], {}
    while onward is not None:
        found = call("read_document", path="a.pdf", **onward).data
        read += [word for word in found["text"].split() if word.startswith("word")]
        onward = found["next"]
    assert read == words


def test_a_docx_in_reading_order(call, tmp_path):
    document = docx.Document()
    document.add_heading("Größe", 2)
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Wide"
    table.cell(0, 2).text = "Last"
    for cell, text in zip(table.rows[1].cells, ("a|b", "東京", "two\nlines"), strict=True):
        cell.text = text
    document.add_page_break()
    paragraph = document.add_paragraph("Pay ", style="List Bullet")._p
    for change, tag, text in (("del", "delText", 5), ("ins", "t", 7)):
        run = f"<w:r><w:{tag}>{text}</w:{tag}></w:r>"
        paragraph.append(parse_xml(f"<w:{change} {nsdecls('w')}>{run}</w:{change}>"))
    document.save(tmp_path / "a.docx")
    assert call("read_document", path="a.docx").text.splitlines() == [
        "## Größe",
        "| Wide | | Last |",
        "| a\\|b | 東京 | two lines |",
        "- Pay 7",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_text_is_paged(call, tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes(("déjà vu\r\n" * 2_000).encode(encoding))
    assert call("read_document", path="a.txt").data == {
        "text": "déjà vu\n" * 1_250,
        "page": 1,
        "pages": 2,
    }


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.pdf", lambda: make_pdf(["Secret"], "password"), "encrypted"),
        ("a.pdf", lambda: make_pdf([Image.new("L", (9, 9))]), "OCR"),
        ("a.pdf", lambda: make_pdf(["Cut short"])[:300], "damaged"),
        ("a.pdf", lambda: b"<html>Not found</html>", "damaged"),
        ("a.docx", lambda: make_zip("word/document.xml", 201), "expands to more than 200 MiB"),
        ("a.docx", lambda: make_zip("word/document.xml", 1)[:50], "damaged"),
        ("a.xlsx", lambda: make_zip("xl/workbook.xml", 0), "not a Word document"),
        ("a.doc", lambda: b"\xd0\xcf\x11\xe0\0", "old format"),
        ("a.bin", lambda: b"\0\1", "not a PDF"),
        (".env", lambda: b"KEY=1", "secrets"),
    ],
)
def test_bad_documents(call, tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content())
    result = call("read_document", path=name)
    assert not result.ok and expected in result.text


def test_the_workspace_is_not_imported(call, tmp_path, monkeypatch):
    (tmp_path / "a.pdf").write_bytes(make_pdf(["Plain"]))
    (tmp_path / "pypdf.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "Plain" in call("read_document", path="a.pdf").text


def test_an_image_is_described_turned_upright_and_shrunk(call, tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("CMYK", (3_136, 100)).save(tmp_path / "a.jpg", exif=turned)
    result = call("read_image", path="a.jpg")
    assert result.text.startswith("JPEG image, 100 x 3136 pixels")
    assert Image.open(io.BytesIO(base64.b64decode(result.images[0].base64))).size == (50, 1_568)


def test_bad_images(call, tmp_path):
    Image.new("1", (9_000, 9_000)).save(tmp_path / "huge.png")
    (tmp_path / "text.png").write_text("Hello")
    assert "64 million pixels" in call("read_image", path="huge.png").text
    assert "damaged" in call("read_image", path="text.png").text
    assert "is a folder" in call("read_image", path=".").text


@given(st.text("ab \n"), st.integers(1, 20))
def test_pages_fit_and_join_up(text, size):
    pages = paginate(text, size)
    assert "".join(pages) == text and max(map(len, pages)) <= size
