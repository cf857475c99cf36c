"""Brings a document to one form, Markdown: from text, a web page or a Word file.

`pdf.py` does the same for a PDF, and `passages.py` cuts the result.
"""

import re
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import webencodings

from retaug.common.errors import RetaugError
from retaug.data.formats.archives import read_bytes
from retaug.data.formats.delimited import MAX_BYTES, check_size
from retaug.data.formats.grids import Skipped, read_text
from retaug.data.text import decoded

if TYPE_CHECKING:
    from bs4 import Tag

MAX_MARKUP = 50_000_000  # characters of a web page or of a Word file's XML, without pictures
_INLINE_PICTURE = re.compile(  # its letters may be wrapped over many lines
    r"""data:[\w/+.-]+(?:;[\w=-]+)*;base64,(?:[\w+/=%\n-]*+(?=[)>"'])|[\w+/=%-]*)"""
)
_OVERLINE = re.compile(r"""(?<![^\n]\n)^([=~^"*#+-])\1{2,}(?=\n.+\n\1{3,}$)""", re.MULTILINE)
_UNDERLINE = re.compile(r"""(?<=\S\n)([~^"*#+])\1{2,}$""", re.MULTILINE)
_FRONT_MATTER = re.compile(r"\A---\n(\w[\w-]*:.*\n(?:.*\n){0,50}?)---$", re.MULTILINE)
_NOT_THE_TEXT = (
    "head, title, script, style, template, noscript, nav, [role=navigation], svg, img, select, "
    "button, "
    "a.headerlink, sup > a[href^='#'], a[href^='#footnote-ref'], a[href^='#endnote-ref']"
)
_LAYOUT = ["table", "h1", "h2", "h3", "h4", "h5", "h6", "pre"]  # no table of data holds these
_WORD_STYLES = "p[style-name='Title'] => h1:fresh"
_WIDEST_SPAN = 100  # cells
_NUMBER = re.compile(r"\W{0,3}\d[\d\W]*")


class Document(NamedTuple):
    markdown: str
    unit: str = ""  # what a passage's place counts: "line", "page", or nothing
    pages: Sequence[int] = ()  # of each line of the Markdown, where the unit is the page
    is_plain: bool = False  # if so, it may have Markdown's blocks, but * and [ are only signs
    skipped: Sequence[Skipped] = ()

    def place(self, name: str, line: int) -> str:
        """Where a user finds a line of the Markdown, counted from 0."""
        number = self.pages[min(line, len(self.pages) - 1)] if self.pages else line + 1
        return f"{name}, {self.unit} {number}" if self.unit else name


def from_text(path: Path, encoding: str | None) -> Document:
    """Plain text. Any underline marks a heading, as in reStructuredText."""
    text = without_pictures(read_text(path, encoding))
    return Document(_UNDERLINE.sub("---", _OVERLINE.sub("", text)), "line", is_plain=True)


def from_markdown(path: Path, encoding: str | None) -> Document:
    text = without_pictures(read_text(path, encoding))
    return Document(_FRONT_MATTER.sub(r"```\n\1```", text), "line")  # or it would be a heading


def from_web_page(path: Path, encoding: str | None) -> Document:
    from bs4.dammit import EncodingDetector

    content = read_bytes(path, MAX_BYTES)
    check_size(path.name, size=len(content))
    declared = webencodings.lookup(EncodingDetector.find_declared_encoding(content, True) or "")
    html = decoded(content, path.name, encoding or (declared and declared.codec_info.name))
    return Document(html_as_markdown(without_pictures(html), path.name))


def from_word(path: Path, _encoding: str | None) -> Document:
    import mammoth

    check_size(path.name, size=path.stat().st_size)
    no_pictures = mammoth.images.img_element(lambda _: {})
    try:
        with zipfile.ZipFile(path) as archive:
            parts = (part for part in archive.infolist() if "/media/" not in part.filename)
            _check_markup(path.name, sum(part.file_size for part in parts))
        with path.open("rb") as file:
            html = mammoth.convert_to_html(file, style_map=_WORD_STYLES, convert_image=no_pictures)
    except RetaugError:
        raise
    except Exception as error:  # a damaged file fails in any way
        raise RetaugError(f"{path.name} is damaged or has a password; save it again.") from error
    return Document(html_as_markdown(html.value, path.name))


def without_pictures(text: str) -> str:
    """The text without the letters of the pictures that an editor's export puts into it."""
    return _INLINE_PICTURE.sub("picture", text)


def _check_markup(name: str, size: int) -> None:
    if size > MAX_MARKUP:
        raise RetaugError(f"{name} has more than {MAX_MARKUP // 10**6} MB of markup; split it up.")


def html_as_markdown(html: str, name: str) -> str:
    """What a page says, without its scripts, menus and pictures."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    _check_markup(name, len(html))
    with warnings.catch_warnings(action="ignore"):  # that the page may be XML
        page = BeautifulSoup(html, "lxml")
    for element in page.select(_NOT_THE_TEXT):
        element.extract()
    for link in page.select("a[href^='#']"):
        if not any(map(str.isalnum, link.get_text())):  # the sign beside a heading
            link.extract()
    for menu in page.find_all(["ul", "ol"]):
        links = menu.select("a[href^='#']")
        if links and _is_made_of(menu, links):  # the page's table of contents
            menu.extract()
    for raised in page.find_all("sup"):
        if raised.get_text().lstrip("-−").isdecimal():
            raised.insert(0, "^")  # or 10^3 would read 103
    for table in page.find_all("table"):
        _regularize(table)
    for term in page.find_all("dt"):
        term.name = "p"
        term.append("" if term.get_text().rstrip().endswith((":", "?", ".")) else ":")
    for definition in page.find_all("dd"):
        definition.name = "blockquote"
    converter = MarkdownConverter(
        heading_style="atx",
        escape_misc=True,
        wrap=True,
        wrap_width=None,
        strip=["a"],
    )
    try:
        return str(converter.convert_soup(page))
    except RecursionError as error:
        raise RetaugError(f"{name} is nested too deeply; save it as text or PDF.") from error


def _regularize(table: "Tag") -> None:
    """Makes a table a plain grid under one header row. One that only lays out a page dissolves."""
    from bs4 import BeautifulSoup

    rows = [row for row in table.find_all("tr") if row.find_parent("table") is table]
    cells = [row.find_all(["td", "th"], recursive=False) for row in rows]
    if table.find(_LAYOUT) or len(rows) < 2 or max(map(len, cells)) < 2:
        groups = table.find_all(["thead", "tbody", "tfoot"], recursive=False)
        for element in (table, *groups, *rows, *(cell for row in cells for cell in row)):
            element.name = "div"
        return

    grid = _spread(cells)
    titles = [table.caption.get_text(" ")] if table.caption else []
    while len(grid) > 2 and len(cells[0]) == 1:  # a title across the whole table
        titles.append(grid.pop(0)[0])
        del cells[0]
    marked = next((n for n, row in enumerate(cells) if not _is_marked_as_header(row)), 0)
    height = marked or int(starts_with_header(grid))
    header = [" ".join(dict.fromkeys(names)) for names in zip(*grid[:height], strict=True)]

    new_tag = BeautifulSoup("", "lxml").new_tag
    if title := " ".join(titles).strip(" :."):
        table.insert_before(new_tag("p", string=f"{title}:"))
    table.clear()
    for number, texts in enumerate([header or [""] * len(grid[0]), *grid[height:]]):
        row = new_tag("tr")
        row.extend([new_tag("td" if number else "th", string=text) for text in texts])
        table.append(row)


def _spread(rows: Sequence[Sequence["Tag"]]) -> list[list[str]]:
    """The cells' texts, each in every place that it spans."""
    grid: list[dict[int, str]] = [{} for _ in rows]
    for number, cells in enumerate(rows):
        column = 0
        for cell in cells:
            while column in grid[number]:
                column += 1
            for block in cell.find_all(["p", "br", "li", "div"]):
                block.insert_before(" ")
            text = " ".join(cell.get_text().split())
            columns = range(column, column + _span(cell, "colspan"))
            for row in grid[number : number + _span(cell, "rowspan")]:
                row.update(dict.fromkeys(columns, text))
    width = 1 + max(max(row, default=0) for row in grid)
    return [[row.get(column, "") for column in range(width)] for row in grid]


def _span(cell: "Tag", attribute: str) -> int:
    stated = str(cell.get(attribute, "")).strip()
    return min(max(int(stated[:9]), 1), _WIDEST_SPAN) if stated.isdecimal() else 1


def _is_marked_as_header(cells: Sequence["Tag"]) -> bool:
    """Whether each cell with words is a header cell, or is bold."""
    filled = [cell for cell in cells if cell.get_text().strip()]
    return bool(filled) and all(
        cell.name == "th"
        or cell.find_parent("thead")
        or _is_made_of(cell, cell.select("b, strong"))
        for cell in filled
    )


def _is_made_of(element: "Tag", parts: Sequence["Tag"]) -> bool:
    """Whether all the element's text lies in these parts."""
    inside = "".join(part.get_text() for part in parts)
    return "".join(inside.split()) == "".join(element.get_text().split())


def starts_with_header(grid: Sequence[Sequence[str]]) -> bool:
    """Whether the first row of a table that marks no header names the columns.

    Two columns are as often a list of properties, so they need numbers under a word.
    """
    first, *rest = grid
    if any(len(cell.split()) > 6 for cell in first):
        return False
    is_year = re.compile(r"(19|20)\d\d").fullmatch
    if any(_NUMBER.fullmatch(cell) and not (is_year(cell) and len(first) > 2) for cell in first):
        return False
    has_numbers = all(re.search(r"\d", row[-1]) for row in rest) and not re.search(r"\d", first[-1])
    return len(first) > 2 or (has_numbers and len(rest) > 1)


def escaped(text: str) -> str:
    """Markdown that reads as this very text."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)
