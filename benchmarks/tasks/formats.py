"""Small files in common formats, the same bytes on every run."""

import gzip
import io
import json
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from xml.sax.saxutils import escape

OPEN_XML = "http://schemas.openxmlformats.org"
OFFICE = "application/vnd.openxmlformats-officedocument"
RELATIONSHIPS = f"{OPEN_XML}/officeDocument/2006/relationships"


def lines(items: Iterable[object]) -> str:
    return "".join(f"{item}\n" for item in items)


def each(template: str, *columns: Iterable[object]) -> str:
    """A line for each row of `columns`."""
    return lines(template.format(*row) for row in zip(*columns, strict=True))


def table(header: str, *columns: Iterable[object], separator: str = ",") -> str:
    template = separator.join("{}" for _ in columns)
    return header.replace(",", separator) + "\n" + each(template, *columns)


def as_json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"


def gzipped(content: bytes) -> bytes:
    return gzip.compress(content, mtime=0)


def zipped(files: Mapping[str, str]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(files: Mapping[str, str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return gzipped(buffer.getvalue())


def pdf(text: str) -> bytes:
    """One page. The text may hold no parenthesis or backslash."""
    shown = "".join(f"({line}) Tj T*\n" for line in text.splitlines())
    stream = zlib.compress(f"BT /F1 12 Tf 16 TL 72 720 Td\n{shown}ET".encode())
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R"
        b" /Resources << /Font << /F1 5 0 R >> >> >>",
        b"<< /Length %d /Filter /FlateDecode >>\nstream\n%b\nendstream" % (len(stream), stream),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    body, index = b"%PDF-1.4\n", b"xref\n0 6\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%b\nendobj\n" % (number, content)
    return (
        body + index + b"trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n" % len(body)
    )


def relationship(kind: str, target: str) -> str:
    return (
        f'<Relationships xmlns="{OPEN_XML}/package/2006/relationships">'
        f'<Relationship Id="rId1" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/></Relationships>'
    )


def office(types: dict[str, str], parts: dict[str, str]) -> bytes:
    """The first of `types` is the main part."""
    overrides = "".join(
        f'<Override PartName="/{name}" ContentType="{OFFICE}.{kind}+xml"/>'
        for name, kind in types.items()
    )
    index = (
        f'<Types xmlns="{OPEN_XML}/package/2006/content-types"><Default Extension="rels"'
        f' ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f"{overrides}</Types>"
    )
    root = relationship("officeDocument", next(iter(types)))
    return zipped({"[Content_Types].xml": index, "_rels/.rels": root, **parts})


def docx(text: str) -> bytes:
    body = "".join(f"<w:p><w:r><w:t>{escape(line)}</w:t></w:r></w:p>" for line in text.splitlines())
    document = (
        f'<w:document xmlns:w="{OPEN_XML}/wordprocessingml/2006/main">'
        f"<w:body>{body}</w:body></w:document>"
    )
    name = "word/document.xml"
    return office({name: "wordprocessingml.document.main"}, {name: document})


def xlsx(header: str, *columns: Sequence[str | int]) -> bytes:
    def cell(place: str, value: str | int) -> str:
        if isinstance(value, int):
            return f'<c r="{place}"><v>{value}</v></c>'
        return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'

    rows = ""
    for number, row in enumerate([header.split(","), *zip(*columns, strict=True)], 1):
        cells = "".join(cell(f"{chr(65 + at)}{number}", value) for at, value in enumerate(row))
        rows += f'<row r="{number}">{cells}</row>'
    space = f'xmlns="{OPEN_XML}/spreadsheetml/2006/main"'
    book, sheet = "xl/workbook.xml", "xl/worksheets/sheet1.xml"
    parts = {
        book: f'<workbook {space} xmlns:r="{RELATIONSHIPS}"><sheets>'
        '<sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": relationship("worksheet", "worksheets/sheet1.xml"),
        sheet: f"<worksheet {space}><sheetData>{rows}</sheetData></worksheet>",
    }
    return office({book: "spreadsheetml.sheet.main", sheet: "spreadsheetml.worksheet"}, parts)
