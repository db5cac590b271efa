"""Prints `metrics.txt`, from the bitmaps that pdfTeX makes of TeX's usual fonts.

A family is a line with its name, its encoding and an entry for each code, and then a line of widths
for each of its sizes, in thousandths of the type's size. An entry is the glyph's place among the
widths; the bottom and the top of its ink, in twentieths; and its shape. That is the share of its
ink in each ninth of its box, row by row, as a letter from a (none) on in fiftieths.
"""

import itertools
import re
import subprocess
import tempfile
from pathlib import Path

SMALL = "5 6 7 8 9 10"
EC = "0500 0600 0700 0800 0900 1000 1095 1200 1440 1728 2074 2488"
EC_TEXT = "0800 0900 1000 1095 1200 1440 1728"
FAMILIES = [
    ("cmr", "OT1", "6 7 8 9 10 12 17"),
    ("ecrm", "T1", EC),
    ("cmmi", "OML", f"{SMALL} 12"),
    ("cmsy", "OMS", SMALL),
    ("cmex", "OMX", "7 8 9 10"),
    ("cmbx", "OT1", f"{SMALL} 12"),
    ("cmti", "OT1-italic", "7 8 9 10 12"),
    ("cmtt", "OT1-typewriter", "8 9 10 12"),
    ("cmss", "OT1", "8 9 10 12 17"),
    ("cmsl", "OT1", "8 9 10 12"),
    ("cmcsc", "OT1-capitals", "8 9 10"),
    ("cmr", "OT1-capitals", "5"),
    ("cmbxti", "OT1-italic", "10"),
    ("cmssbx", "OT1", "10"),
    ("cmssi", "OT1", "8 9 10 12 17"),
    ("cmmib", "OML", SMALL),
    ("cmbsy", "OMS", SMALL),
    ("ecbx", "T1", EC),
    ("ecti", "T1", EC_TEXT),
    ("ectt", "T1-typewriter", EC_TEXT),
    *[(f"ec{shape}", "T1", EC_TEXT) for shape in ["ss", "sx", "cc", "sl", "bi"]],
    ("tcrm", "TS1", EC),
    *[(f"tc{shape}", "TS1", EC_TEXT) for shape in ["bx", "ti", "tt", "ss"]],
    ("msam", "AMSa", SMALL),
    ("msbm", "AMSb", SMALL),
]
SOURCE = r"""\pdfmapfile{}\pdfcompresslevel0 \pdfobjcompresslevel0 \nopagenumbers
\font\f=NAME \f \count1=0 \loop\char\count1\ \advance\count1 1 \ifnum\count1<256 \repeat\bye"""
DRAWING = re.compile(
    rb"(\d+) 0 obj\n[^o]*?stream\n(\S+) 0 \S+ (\S+) \S+ (\S+) d1"
    rb"[^e]*?/W (\d+)\n/H (\d+).*?ID\s",
    re.DOTALL,
)


def shape(bitmap: bytes, width: int, height: int) -> list[float]:
    ninths, row = [0] * 9, (width + 7) // 8
    for y, x in itertools.product(range(height), range(width)):
        if bitmap[y * row + x // 8] >> (7 - x % 8) & 1:
            # A pixel may lie across two ninths, and a dash is only a few thick.
            for down, across in itertools.product(range(3), repeat=2):
                ninths[3 * ((3 * y + down) // height) + (3 * x + across) // width] += 1
    return [it / max(sum(ninths), 1) for it in ninths]


def glyphs(font: str) -> dict[int, list[float]]:
    """The width, bottom and top of each, in sizes of the type, and then its shape."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.tex").write_text(SOURCE.replace("NAME", font))
        command = ["pdftex", "-interaction=batchmode", "a.tex"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        pdf = Path(folder, "a.pdf").read_bytes()
    scale = float(re.findall(rb"/FontMatrix \[(\S+)", pdf)[0])
    drawings = {
        it[1]: [float(length) * scale for length in it.group(2, 3, 4)]
        + shape(pdf[it.end() :], int(it[5]), int(it[6]))
        for it in DRAWING.finditer(pdf)
    }
    codes = re.findall(rb"/a(\d+) (\d+) 0 R", pdf)
    return {int(code): drawings[at] for code, at in codes if at in drawings}


for family, encoding, sizes in FAMILIES:
    fonts = [glyphs(family + size) for size in sizes.split()]
    # Many glyphs are as wide as each other in every size.
    groups: dict[tuple[int, ...], int] = {}
    entries = []
    for code in range(max(fonts[0]) + 1):
        if not all(code in font for font in fonts):
            entries.append("-")
            continue
        widths, *others = zip(*(font[code] for font in fonts), strict=True)
        group = groups.setdefault(tuple(round(1000 * it) for it in widths), len(groups))
        bottom, top, *ninths = ((min(it) + max(it)) / 2 for it in others)
        letters = "".join(chr(ord("a") + min(round(50 * it), 25)) for it in ninths)
        entries.append(f"{group},{round(20 * bottom)},{round(20 * top)},{letters}")
    print(family, encoding, *entries)
    for row in zip(*groups, strict=True):
        print("", *row)
