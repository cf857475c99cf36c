"""Brings a PDF to Markdown. A PDF has only lines at places, so the rest is found from those.

Running headers go, lines join into paragraphs across pages, large lines become headings, aligned
ones become tables, and what was typed into a form joins its label.
"""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from pathlib import Path
from statistics import median
from typing import Any

from ftfy.fixes import fix_latin_ligatures

from retaug.common.errors import RetaugError
from retaug.data.formats.delimited import check_size
from retaug.data.formats.grids import Skipped
from retaug.data.text import check_length
from retaug.questions.documents import Document, escaped, starts_with_header
from retaug.questions.word_pieces import is_word

MAX_PAGES = 10_000
_LONGEST_STAMP = 100  # characters
_HEADING_SIZE = 1.15  # times that of the text
_PARAGRAPH_GAP = 1.3  # times the usual distance between lines
_MARGIN = 0.12  # of a page's height
_SENTENCE_END = re.compile(r"""[.!?:。]["'\u2019\u201d)\]]*$""")
_LIST_MARK = re.compile(r"[•◦▪●■\uf0b7\x7f]|[-–*] |\(?(\d{1,2}|[a-z])[.)] ")
_PAGE_NUMBER = re.compile(r"\W*(page |p\. ?)?(\d{1,4}|[ivx]{1,5})( ?(of|/) ?\d+)?\W*", re.I)
_BROKEN_WORD = re.compile(r"([^\W_]+)[-\u2010\xad]$")
_CONTENTS_ENTRY = re.compile(r"(\. ?){6,}\s*\w{1,5}$")
# Words that more often end another word than a compound.
_ENDINGS = (
    "able",
    "ally",
    "ance",
    "ant",
    "ate",
    "ful",
    "ing",
    "less",
    "man",
    "ness",
    "ship",
    "ton",
)


@dataclass
class _Line:
    text: str
    page: int
    x: float
    y: float  # in points from the page's bottom
    size: float  # of its font
    cells: list[str] = field(default_factory=list)  # if it is a table's row
    is_field: bool = False  # of a form


@dataclass
class _Page:
    lines: list[_Line]
    height: float
    is_picture: bool  # whether one covers most of it


def from_pdf(path: Path, _encoding: str | None) -> Document:
    pages, skipped = _read_pages(path)
    _drop_margins(list(pages.values()))
    pictures = (page for page in pages.values() if page.is_picture)
    on_pictures = Counter(text for page in pictures for text in {line.text for line in page.lines})
    lines: list[_Line] = []
    for number, page in pages.items():
        if _is_scan(page, on_pictures):
            skipped[number] = "it has no text; if it is a scan, run it through OCR"
        else:
            lines += (line for line in page.lines if not _CONTENTS_ENTRY.search(line.text[-99:]))
    written = list(_markdown(lines))
    return Document(
        "\n".join(text for text, _ in written),
        "page",
        pages=[page for _, page in written],
        skipped=[Skipped(f"page {number}", skipped[number]) for number in sorted(skipped)],
    )


# Reading the lines.


def _read_pages(path: Path) -> tuple[dict[int, _Page], dict[int, str]]:
    """By their number: the pages that can be read, and why each other cannot."""
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    check_size(path.name, size=path.stat().st_size)
    try:
        reader = PdfReader(path)  # it tries the empty password, as a viewer does
        count = len(reader.pages)
    except Exception as error:  # a damaged file fails in any way
        raise RetaugError(f"{path.name} is damaged or has a password; save it again.") from error
    if count > MAX_PAGES:
        raise RetaugError(f"{path.name} has more than {MAX_PAGES:,} pages; split it up.")
    pages = {}
    skipped = {}
    size = 0
    for number in range(1, count + 1):
        try:
            pages[number] = _read_page(reader.pages[number - 1], number)
        except Exception:
            skipped[number] = "it is damaged"
        else:
            size += sum(len(line.text) for line in pages[number].lines)
            check_size(path.name, size=size)
    return pages, skipped


def _read_page(page: Any, number: int) -> _Page:
    lines: list[_Line] = []
    is_open = False  # whether the last line may go on
    largest_picture = 0.0

    def on_text(text: str, frame: Any, place: Any, _font: Any, font_size: float) -> None:
        nonlocal is_open
        x = place[4] * frame[0] + place[5] * frame[2] + frame[4]
        y = place[4] * frame[1] + place[5] * frame[3] + frame[5]
        size = font_size * math.hypot(*place[2:4]) * math.hypot(*frame[2:4])
        for position, part in enumerate(text.split("\n")):
            is_lower = bool(lines and part.strip()) and lines[-1].y - y > 0.9 * size > 0
            is_open = is_open and not position and not is_lower
            if is_open:
                lines[-1].text += part
            elif part.strip() and lines and not position and abs(lines[-1].y - y) < 1:
                lines[-1].text += f" {part}"
                is_open = True
            elif part.strip():
                lines.append(_Line(part, number, x, y, round(size, 1)))
                is_open = True

    def on_operator(operator: bytes, _operands: Any, frame: Any, _place: Any) -> None:
        nonlocal largest_picture
        if operator in (b"Do", b"INLINE IMAGE"):  # a picture is drawn into the unit square
            largest_picture = max(largest_picture, abs(frame[0] * frame[3] - frame[1] * frame[2]))

    check_length(page.extract_text(visitor_text=on_text, visitor_operand_before=on_operator))
    for line in lines:
        line.text = " ".join(fix_latin_ligatures(line.text).replace("\0", "").split())
    lines = [line for line in lines if line.text]
    _find_cells(page, lines)
    _add_fields(page, lines, number)
    box = page.mediabox
    return _Page(lines, float(box.height), largest_picture > abs(box.width * box.height) / 2)


def _find_cells(page: Any, lines: Sequence[_Line]) -> None:
    """Gives their cells to the lines of a table: several in a row with as many wide gaps."""
    laid_out = ""
    with suppress(Exception):  # the lines are then read as they are
        laid_out = page.extract_text(extraction_mode="layout", layout_mode_space_vertically=False)
    rows = [re.split(r" {3,}", row.strip()) for row in fix_latin_ligatures(laid_out).split("\n")]
    by_letters: dict[str, list[str]] = {}
    for width, group in groupby((row for row in rows if row != [""]), key=len):
        table = list(group)
        is_list = all(_LIST_MARK.fullmatch(row[0]) or len(row[0]) == 1 for row in table)
        if width > 1 and len(table) > 1 and not is_list:
            by_letters |= {"".join("".join(row).split()): row for row in table}
    for line in lines:
        cells = by_letters.get("".join(line.text.split()), [])
        line.cells = [" ".join(cell.split()) for cell in cells]


def _add_fields(page: Any, lines: list[_Line], number: int) -> None:
    """Puts each value of a form after the label beside it, or else after its field's name."""
    for annotation in page.annotations or ():
        annotation = annotation.get_object()
        value = _typed_value(annotation)
        if not value:
            continue
        left, bottom, _, top = (float(side) for side in annotation["/Rect"])
        bottom, top = sorted((bottom, top))
        beside = [line for line in lines if bottom - 2 <= line.y <= top and not line.is_field]
        just_above = [line for line in lines if 0 < line.y - top < 12 and abs(line.x - left) < 20]
        labels = beside or [line for line in just_above if not line.is_field]
        if labels:
            label = min(labels, key=lambda line: (line.x > left, abs(line.x - left)))
            label.text = f"{label.text.rstrip(' :_.')}: {value}"
            label.cells = []
            label.is_field = True
        else:
            name = _inherited(annotation, "/TU") or _inherited(annotation, "/T")
            text = f"{name}: {value}" if name and annotation["/Subtype"] == "/Widget" else value
            below = next((n for n, line in enumerate(lines) if line.y < bottom - 2), len(lines))
            lines.insert(below, _Line(text, number, left, bottom, 0, is_field=True))


def _typed_value(annotation: Any) -> str:
    value = None
    if annotation.get("/Subtype") == "/FreeText":
        value = _inherited(annotation, "/Contents")
    elif annotation.get("/Subtype") == "/Widget":
        value = _inherited(annotation, "/V")
        if _inherited(annotation, "/FT") == "/Btn" and "/AS" in annotation:
            value = "not ticked" if annotation["/AS"] == "/Off" else "ticked"
    texts = value if isinstance(value, list) else [value]
    return " ".join(", ".join(text for text in texts if isinstance(text, str)).split())


def _inherited(annotation: Any, key: str) -> Any:
    """A field's entry, which may stand in the field that it is a part of."""
    for _ in range(10):
        if key in annotation or "/Parent" not in annotation:
            break
        annotation = annotation["/Parent"]
    return annotation[key] if key in annotation else None  # noqa: SIM401 (get leaves a reference)


# Leaving out what is no part of the text.


def _drop_margins(pages: Sequence[_Page]) -> None:
    """Takes out page numbers, and the lines that recur at one place in the margins."""
    in_margins = [line for page in pages for line in _margin_lines(page)]
    pages_with = defaultdict(set)
    for line in in_margins:
        for signature in _signatures(line):
            pages_with[signature].add(line.page)
    fewest = 2 if len(pages) < 5 else 3
    dropped = {
        id(line)
        for line in in_margins
        if any(len(pages_with[signature]) >= fewest for signature in _signatures(line))
    }
    for page in pages:
        page.lines = [line for line in page.lines if id(line) not in dropped]


def _margin_lines(page: _Page) -> list[_Line]:
    """The up to three lines at the top, and at the bottom, that a gap parts from the text."""
    lines = []
    downwards = sorted(page.lines, key=lambda line: -line.y)
    for inwards in (downwards, downwards[::-1]):
        gaps = [abs(outer.y - inner.y) > 1.8 * outer.size for outer, inner in pairwise(inwards[:4])]
        count = max((n for n, is_wide in enumerate(gaps, 1) if is_wide), default=0)
        for line in inwards[:count]:
            margin = 2 * _MARGIN if _PAGE_NUMBER.fullmatch(line.text) else _MARGIN
            if min(line.y, page.height - line.y) > margin * page.height or line.cells:
                break
            lines.append(line)
    return lines


def _signatures(line: _Line) -> Iterator[tuple[object, ...]]:
    """What a running line shares with its like: all of it, or all but the page's number."""
    height = round(line.y / 4)
    yield height, line.text
    if _PAGE_NUMBER.fullmatch(line.text):
        yield height, None
    for number in re.finditer(r"(?<!\d)\d{1,4}(?!\d)", line.text):
        ahead = int(number[0]) - line.page
        yield height, line.text[: number.start()], ahead, line.text[number.end() :]
        if number.start() == 0 or number.end() == len(line.text):  # beside the chapter's title
            yield height, ahead, number.start() == 0, line.size


def _is_scan(page: _Page, on_pictures: Counter[str]) -> bool:
    """Whether a page has no text, or is a picture with only a stamp: short, or also on others."""
    length = sum(len(line.text) for line in page.lines)
    is_small = all(line.size < 18 and not line.is_field for line in page.lines)
    recurs = all(on_pictures[line.text] > 1 for line in page.lines)
    is_stamp = recurs or (length < _LONGEST_STAMP and is_small)
    return not length or (page.is_picture and is_stamp)


# Writing Markdown. Each of its lines comes with its page.


def _markdown(lines: Sequence[_Line]) -> Iterator[tuple[str, int]]:
    if not lines:
        return
    style = _Style(lines)
    for header, run in _runs(lines):
        if header:
            yield from _table(header, run)
            continue
        for paragraph in style.paragraphs(run):
            yield from style.written(paragraph)
            yield "", paragraph[-1].page


def _runs(lines: Sequence[_Line]) -> list[tuple[list[str], list[_Line]]]:
    """The lines in runs: a table's rows with the names of its columns, or text with none."""
    runs: list[tuple[list[str], list[_Line]]] = []
    header: list[str] = []
    is_interrupted = False  # whether a table came just before, as when one of its cells wraps
    for width, group in groupby(lines, key=lambda line: len(line.cells)):
        run = list(group)
        if not width:
            is_interrupted = is_interrupted and _is_wrapped_cell(run)
        elif not is_interrupted or _has_header(run, strictly=True):
            header = run[0].cells if _has_header(run) else []
        is_interrupted = is_interrupted or bool(width)
        names = header if len(header) == width else []
        if runs and not names and not runs[-1][0]:
            runs[-1][1].extend(run)
        else:
            runs.append((names, run))
    return runs


def _is_wrapped_cell(lines: Sequence[_Line]) -> bool:
    return len(lines) < 3 and not lines[-1].text.endswith(":")


def _has_header(rows: Sequence[_Line], strictly: bool = False) -> bool:
    """Whether the first row names the columns. `strictly`, it must stand above numbers."""
    names, *below = (row.cells for row in rows)
    others = [cells for cells in below if cells != names]
    if len(others) < 2 or any(name[0].islower() for name in names):
        return False
    if any(name == cell for cells in others for name, cell in zip(names, cells, strict=True)):
        return False
    has_digits = [bool(re.search(r"\d", "".join(cells))) for cells in (names, *others)]
    if strictly and (has_digits[0] or not all(has_digits[1:])):
        return False
    return starts_with_header([names, *others])


def _table(header: Sequence[str], rows: Sequence[_Line]) -> Iterator[tuple[str, int]]:
    yield f"| {' | '.join(map(escaped, header))} |", rows[0].page
    yield "|---" * len(header) + "|", rows[0].page
    for row in rows:
        if row.cells != header:  # each page may repeat it
            yield f"| {' | '.join(map(escaped, row.cells))} |", row.page
    yield "", rows[-1].page


class _Style:
    """What is usual in one document, by which its headings and paragraphs are told."""

    def __init__(self, lines: Sequence[_Line]) -> None:
        letters = Counter[float]()
        for line in lines:
            letters[line.size] += len(line.text)
        self.size = letters.most_common(1)[0][0]
        rare = (size for size in letters if letters[size] < max(letters[self.size] / 4, 100))
        large = (size for size in rare if size > _HEADING_SIZE * self.size > 0)
        self.heading_sizes = sorted(large, reverse=True)
        steps = [upper.y - lower.y for upper, lower in pairwise(lines) if upper.size == self.size]
        near = [step for step in steps if 0.8 * self.size < step < 2.5 * self.size]
        self.spacing = sorted(near)[len(near) // 4] if near else 1.2 * self.size
        self.length = median(len(line.text) for line in lines)
        self.words = set(re.findall(r"\w+(?:-\w+)?", " ".join(line.text for line in lines).lower()))

    def paragraphs(self, lines: Sequence[_Line]) -> list[list[_Line]]:
        paragraphs = [[lines[0]]]
        for previous, line in pairwise(lines):
            if self._goes_on(previous, line):
                paragraphs[-1].append(line)
            else:
                paragraphs.append([line])
        return paragraphs

    def written(self, paragraph: Sequence[_Line]) -> Iterator[tuple[str, int]]:
        """A paragraph has a line of Markdown for each of its pages, and for each item of a list."""
        first = paragraph[0]
        has_words = any(re.search(r"[^\W\d_]{2}", line.text) for line in paragraph)
        if first.size in self.heading_sizes and has_words and not first.is_field:
            marks = "#" * min(self.heading_sizes.index(first.size) + 1, 6)
            yield f"{marks} {escaped(' '.join(line.text for line in paragraph))}", first.page
            return
        text = first.text
        page = first.page
        for previous, line in pairwise(paragraph):
            stands_alone = line.is_field or previous.is_field or _is_item(previous, line)
            broken = _BROKEN_WORD.search(text[-50:])
            if stands_alone or (line.page != page and not broken):
                yield escaped(text) + ("\\" if stands_alone else ""), page
                text = line.text
                page = line.page
            elif broken:
                text = text[:-1] + self._joint(broken[1], text[-1], line.text) + line.text
            else:
                text += f" {line.text}"
        yield escaped(text), page

    def _goes_on(self, previous: _Line, line: _Line) -> bool:
        """Whether a line belongs to the paragraph of the line before it."""
        if previous.size in self.heading_sizes or line.size in self.heading_sizes:
            return line.size == previous.size and 0 < previous.y - line.y < 1.6 * line.size
        has_ended = bool(_SENTENCE_END.search(previous.text))
        is_short = len(previous.text) < 0.7 * self.length
        if line.is_field or _is_item(previous, line):
            return line.page == previous.page
        if line.page != previous.page or line.y > previous.y + line.size:  # or the next column
            goes_on_plainly = line.text[0].islower() or previous.text.split()[-1].islower()
            return not has_ended and (goes_on_plainly or not is_short)
        if previous.y - line.y > _PARAGRAPH_GAP * self.spacing:
            return not has_ended and line.text[0].islower()
        return not (has_ended and (is_short or line.x > previous.x + line.size))

    def _joint(self, head: str, hyphen: str, following: str) -> str:
        """What stands for a hyphen at a line's end: nothing in a word, and itself in a compound."""
        tail = re.split(r"\W", following, maxsplit=1)[0]
        whole = (head + tail).lower()
        if hyphen == "\xad":
            return ""
        if tail in ("and", "or", "to") and not is_word(whole):  # first- and second-class
            return "- "
        is_one_case = tail.islower() or (head + tail).isupper()
        if not whole.isalpha() or not is_one_case or f"{head}-{tail}".lower() in self.words:
            return "-"
        if whole in self.words or is_word(whole):
            return ""
        is_compound = min(len(head), len(tail)) > 2 and is_word(head) and is_word(tail)
        return "-" if is_compound and tail not in _ENDINGS else ""


def _is_item(previous: _Line, line: _Line) -> bool:
    """Whether a line starts an item of a list, or a row. "9. " may also end a wrapped sentence."""
    mark = _LIST_MARK.match(line.text)
    is_number = mark and mark[1] and previous.text[-1].isalpha()
    return bool(line.cells or (mark and (not is_number or _LIST_MARK.match(previous.text))))
