"""Cuts a user's documents into passages, each of which keeps its file and its page or line.

Every document is Markdown by then, and one rule cuts it. A passage is a paragraph, a list or a
table's row. It starts with the headings above it, and is no longer than the encoder reads.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from retaug.common.errors import RetaugError
from retaug.common.files import digest
from retaug.data.dataset import Example, check_entries
from retaug.data.formats import grids
from retaug.data.formats.archives import checked_files, ending, is_archive, unpack
from retaug.data.formats.delimited import check_size
from retaug.data.formats.grids import Skipped
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.tables import Table, TableOptions, plain, read_table
from retaug.data.text import TEXT_PIECES, clean, unescaped
from retaug.questions import documents
from retaug.questions.documents import Document
from retaug.questions.pdf import from_pdf
from retaug.questions.word_pieces import piece_count

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

QUESTION = "question"  # the task's name
_MOST_PIECES = TEXT_PIECES - 2  # the encoder adds a start and an end
_LONGEST = 600  # characters, without the headings
_MOST_HEADING_PIECES = 40
_LONGEST_HEADING = 150  # characters
_BELOW_ALL_HEADINGS = 7  # the level of a line that only looks like a heading
_WRAP = "\v"  # a line break that Markdown reads as a space
_PLAIN_WRAP = "\f"  # one inside a sentence of plain text. It stays, but is no place to cut
_READERS: dict[str, Callable[[Path, str | None], Document]] = {
    **dict.fromkeys((".txt", ".text", ".rst", ""), documents.from_text),
    **dict.fromkeys((".md", ".markdown", ".mdx"), documents.from_markdown),
    **dict.fromkeys((".html", ".htm", ".xhtml"), documents.from_web_page),
    **dict.fromkeys((".docx", ".docm"), documents.from_word),
    ".pdf": from_pdf,
}
# A line of plain text that goes on in the next: it is long or the next is in lower case.
_WRAPPED = re.compile(r"(?<![.!?:])\n(?=[ \t]*[a-z])|(?<=[^\n]{50}[^.!?:\n])\n(?![ \t]*[-*•\d])")
_TAG = re.compile(
    r"</?(a|abbr|b|big|code|del|em|font|i|img|ins|kbd|mark|small|span|strong|sub|sup|tt|u)\b|<!--"
)
_LIST_MARK = re.compile(r"[•◦▪●■]|[-*] |\d{1,2}[.)] .*\n")
_TITLE = re.compile(r"(?:[^\s:;=]+ ){0,6}[^\s:;=]*[\w)]")
_TEXT_COLUMNS = ("text", "content", "page content", "body", "document", "passage", "chunk")
_BOOKKEEPING = re.compile(r"(.* )?(id|uuid|index|url|link|path)|column 1|unnamed.*")
_VECTOR = re.compile(r"\[(\s*-?\d[\d.e+-]*,?){16}")


class _Block(NamedTuple):
    text: str
    line: int  # of the Markdown, from 0
    level: int = 0  # of a heading
    is_listed: bool = False  # a list, a row or code, which a line such as "Prices:" may introduce
    subject: str = ""  # a row's first cell, which each piece of a long row repeats


@dataclass
class _Heading:
    block: _Block
    is_used: bool = False  # by a passage


def passage(text: str, origin: str, number: int = 0) -> Example:
    """A text as one passage. A `number` tells apart passages that say the same."""
    text = clean(text.encode(errors="replace").decode())
    return Example(f"passage-{number or digest(text)}", text, (), None, origin)


def from_texts(texts: Iterable[tuple[str, str]]) -> ParsedDataset:
    """The passages of typed or pasted texts, each of which comes after where it stands."""
    parsed = ParsedDataset(QUESTION)
    for where, text in texts:
        if not isinstance(text, str):
            raise RetaugError("Passages are given as text; pass strings.")
        document = Document(documents.without_pictures(clean(text)), is_plain=True)
        check_entries(len(parsed.examples) + _fewest_passages(document))
        _add(parsed, where, document, _blocks(document, where))
    return parsed


def read_passages(path: Path, options: TableOptions) -> ParsedDataset:
    """The passages of a document or a table, or of a folder or an archive of these."""
    if not path.exists():
        raise RetaugError(f"{path} does not exist; check the path.")
    folder = unpack(path) if is_archive(path) else path
    files = {path.name: path}
    if folder.is_dir():
        files = {file.relative_to(folder).as_posix(): file for file in checked_files(folder)}

    # All are read before any is cut, which is slower, so that too much is refused early.
    parsed = ParsedDataset(QUESTION)
    contents = {}
    fewest = 0
    for name, file in files.items():
        try:
            contents[name] = _read(file, options)
        except RetaugError as error:
            if not folder.is_dir():
                raise
            parsed.skipped.append(Skipped(name, str(error)))
        else:
            fewest += _fewest_passages(contents[name])
            check_entries(fewest)
    for name, content in contents.items():
        if isinstance(content, Table):
            _add_table(parsed, name, content)
        else:
            parsed.skipped += (Skipped(f"{name}, {page}", why) for page, why in content.skipped)
            count = len(parsed.examples)
            _add(parsed, name, content, _with_titles(_blocks(content, name)))
            if len(parsed.examples) == count and not content.skipped:
                parsed.skipped.append(Skipped(name, "it has no text"))
    if not parsed.examples:
        why = " ({}: {})".format(*parsed.skipped[0]) if parsed.skipped else ""
        raise RetaugError(f"{path.name} holds no passage{why}; give documents with text in them.")
    return parsed


def _read(path: Path, options: TableOptions) -> Document | Table:
    if reader := _READERS.get(path.suffix.lower()):
        document = reader(path, options.encoding)
        check_size(path.name, rows=document.markdown.count("\n"))
        return document
    if ending(path) == ".txt":  # compressed
        return documents.from_text(path, options.encoding)
    if grids.is_table(path):
        return read_table(path, options, ("question", "answer", "description"))
    raise RetaugError(f"Cannot read {path.name}; save it as PDF, DOCX, HTML, Markdown or text.")


def _fewest_passages(content: Document | Table) -> int:
    if isinstance(content, Table):
        return len(content.rows)
    return max(len(content.markdown) // (2 * _LONGEST), content.markdown.count("\n\n") // 4)


def _add(parsed: ParsedDataset, name: str, document: Document, blocks: Iterable[_Block]) -> None:
    for text, line in _cut(blocks):
        parsed.examples.append(passage(text, document.place(name, line)))
        check_entries(len(parsed.examples))


# A table's rows.


def _add_table(parsed: ParsedDataset, name: str, table: Table) -> None:
    """A passage for each row. A title and a text stand as they are; other cells are named."""
    bare, named = _table_columns(table)
    has_header = table.names[-1] != f"column {len(table.names)}"
    names = [table.names[column] if has_header else "" for column in named]
    used = ", ".join(repr(table.names[column]) for column in sorted([*bare, *named]))
    parsed.columns.append(f"{name}: each row is a passage, from {used}.")
    parsed.notes += [*(f"{name}: {note}" for note in table.notes), parsed.columns[-1]]
    parsed.skipped += (Skipped(f"{name}, {where}", why) for where, why in table.skipped)
    for row in table.rows:
        cells = [clean(unescaped(documents.without_pictures(cell))) for cell in row.cells]
        record = _row(names, [cells[column] for column in named], 0)
        parts = [record.text, *(cells[column] for column in bare)]
        subject = cells[bare[0]] if len(bare) > 1 else record.subject
        block = _Block("\n".join(filter(None, parts)), 0, subject=subject)
        _add(parsed, f"{name}, {table.where(row)}", Document(""), [block])


def _table_columns(table: Table) -> tuple[list[int], list[int]]:
    """The columns that are read as they are, and those that are read under their names."""
    if table.options.text_column not in (None, 0, "0") or len(table.names) == 1:
        return table.text_columns(), []
    names = [plain(name) for name in table.names]
    bare = [column for column, name in enumerate(names) if name in _TEXT_COLUMNS][:1]
    title = table.optional_column("title") if bare else None
    if title is not None:
        bare.insert(0, title)
    named = [
        column
        for column, name in enumerate(names)
        if column not in bare
        and not (bare and _BOOKKEEPING.fullmatch(name))
        and not _VECTOR.match(table.rows[0].cells[column])
        and not (name == "column 1" and table.rows[0].cells[0] == "0")  # pandas' index
    ]
    return bare, named


def _row(names: Sequence[str], cells: Sequence[str], line: int) -> _Block:
    """A row as "Marina: Yarrow; Berths: 122". Two cells without names are a name and a value."""
    if len(cells) == 2 and all(cells) and not any(names):
        names = [cells[0].rstrip(":")]
        cells = cells[1:]
    pairs = zip(names, cells, strict=True)
    named = [f"{name}: {cell}" if name else cell for name, cell in pairs if cell]
    return _Block("; ".join(named), line, is_listed=True, subject=named[0] if named[1:] else "")


# Markdown's blocks.


@cache
def _parser(is_plain: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").enable("table")
    if is_plain:
        parser.disable(["code", "html_block", "reference", "list", "blockquote"])
        parser.core.ruler.disable(["inline", "text_join"])
    return parser


def _blocks(document: Document, name: str) -> Iterator[_Block]:
    from markdown_it.tree import SyntaxTreeNode

    markdown = document.markdown.replace(_WRAP, " ").replace(_PLAIN_WRAP, " ")
    tree = SyntaxTreeNode(_parser(document.is_plain).parse(markdown))
    for block in _blocks_in(tree, name):
        if any(map(str.isalnum, block.text)):
            yield block


def _blocks_in(parent: "SyntaxTreeNode", name: str) -> Iterator[_Block]:
    for node in parent.children:
        line = node.map[0] if node.map else 0
        if node.type == "heading":
            text = _inline(node).replace(_WRAP, " ")
            yield _Block(text, line, int(node.tag[1]) if len(text) <= _LONGEST_HEADING else 0)
        elif node.type == "paragraph":
            text = _inline(node)
            level = _BELOW_ALL_HEADINGS if _is_bold_title(node, text) else 0
            yield _Block(text, line, level, is_listed=bool(_LIST_MARK.match(text)))
        elif node.type in ("fence", "code_block"):
            yield _Block(f"{_fence_text(node)}{node.content}".strip(), line, is_listed=True)
        elif node.type == "html_block":
            inner = Document(documents.html_as_markdown(node.content, name))
            yield from (block._replace(line=line) for block in _blocks(inner, name))
        elif node.type == "table":
            header, *rows = (row for part in node.children for row in part.children)
            names = [_inline(cell) for cell in header.children]
            for row in rows:
                yield _row(names, [*map(_inline, row.children)], row.map[0] if row.map else line)
            if not rows:
                yield _Block("; ".join(names), line)
        elif node.type in ("bullet_list", "ordered_list"):
            yield from _list(node, name)
        else:
            yield from (block._replace(is_listed=True) for block in _blocks_in(node, name))


def _fence_text(node: "SyntaxTreeNode") -> str:
    """What follows the signs that open a block of code, unless it only names a language."""
    return "" if re.fullmatch(r"[a-z+#]*", node.info.strip()) else f"{node.info}\n"


def _list(node: "SyntaxTreeNode", name: str) -> Iterator[_Block]:
    """A list is one block, with a line for each item. A table inside it keeps its rows apart."""
    lines: list[_Block] = []
    rows: list[_Block] = []
    for item in node.children:
        mark = f"{item.info}{item.markup} " if node.type == "ordered_list" else "- "
        for block in _blocks_in(item, name):
            if block.subject:
                rows.append(block)
            else:
                lines.append(block._replace(text=mark + block.text))
                mark = ""
    if lines:
        yield _Block("\n".join(block.text for block in lines), lines[0].line, is_listed=True)
    yield from rows


def _inline(node: "SyntaxTreeNode") -> str:
    """A block's words, without Markdown's signs, links' addresses or pictures."""
    (inline,) = node.children
    if not inline.children:  # plain text
        return _WRAPPED.sub(_PLAIN_WRAP, inline.content)
    parts = []
    for token in inline.token.children if inline.token and inline.token.children else ():
        if token.type in ("text", "code_inline"):
            parts.append(token.content)
        elif token.type == "softbreak":
            parts.append(_WRAP)
        elif token.type == "hardbreak":
            parts.append("\n")
        elif token.type == "html_inline" and token.content == "<sup>":
            parts.append("^")
        elif token.type == "html_inline" and not _TAG.match(token.content):
            parts.append(" " if token.content.startswith("<br") else token.content)
    return "".join(parts).strip()


def _is_bold_title(paragraph: "SyntaxTreeNode", text: str) -> bool:
    parts = [part.type for part in paragraph.children[0].children if part.content or part.children]
    return parts == ["strong"] and len(text) <= _LONGEST_HEADING and not text.endswith((".", "!"))


def _with_titles(blocks: Iterable[_Block]) -> list[_Block]:
    """In a file without headings, a few words on a line of their own are one if prose follows."""
    blocks = list(blocks)
    if any(block.level for block in blocks):
        return blocks
    for number, (block, following) in enumerate(pairwise(blocks)):
        is_title = _TITLE.fullmatch(block.text) and not block.text[0].islower()
        if is_title and not block.is_listed and len(following.text) > 60:
            blocks[number] = block._replace(level=_BELOW_ALL_HEADINGS)
    return blocks


# The one rule.


def _cut(blocks: Iterable[_Block]) -> Iterator[tuple[str, int]]:
    """The passages, each with its line. A heading that no passage took is one itself."""
    headings: list[_Heading] = []
    end = _Block("", 0, level=-1)
    for block, following in pairwise([*blocks, end, end]):
        level = block.level
        if not level and following.is_listed and _introduces(block):
            level = _BELOW_ALL_HEADINGS + 1
        # What introduces a list holds until the list ends, and a heading until one as high.
        ends_above = level or _BELOW_ALL_HEADINGS + 1 + block.is_listed
        while headings and headings[-1].block.level >= ends_above:
            heading = headings.pop()
            if not heading.is_used:
                yield from _pieces(heading.block, _lead(headings))
        if level > 0:
            headings.append(_Heading(block._replace(level=level)))
        elif block is not end:
            yield from _pieces(block, _lead(headings))


def _introduces(block: _Block) -> bool:
    return block.text.endswith(":") and len(block.text) <= _LONGEST_HEADING and not block.is_listed


def _lead(headings: Sequence[_Heading]) -> str:
    """As many of the headings as fit, from the nearest: "Kettles > The Osprey kettle:"."""
    lead = ""
    for heading in reversed(headings):
        title = " ".join(heading.block.text.split()).rstrip(":")
        longer = f"{title} > {lead}" if lead else title
        if not _fits(longer, _MOST_HEADING_PIECES):
            break
        lead = longer
        heading.is_used = True
    if not lead:
        return ""
    return f"{lead}\n" if lead.endswith(("?", ".", "!")) else f"{lead}:\n"


def _fits(text: str, pieces: int) -> bool:
    """No letter of ASCII is more than one piece, so a short text needs no tokenizer."""
    return (text.isascii() and len(text) <= pieces) or piece_count(text) <= pieces


def _pieces(block: _Block, lead: str) -> Iterator[tuple[str, int]]:
    """A block, cut at lines where it can be, else at sentences, else at words."""
    from semantic_text_splitter import TextSplitter

    text = block.text.encode(errors="replace").decode()
    shown = text.replace(_WRAP, " ").replace(_PLAIN_WRAP, "\n")
    if len(text) <= _LONGEST and _fits(lead + shown, _MOST_PIECES):
        if any(map(str.isalnum, text)):
            yield lead + shown, block.line
        return

    subject = f"{block.subject}\n" if block.subject and _fits(block.subject, 30) else ""
    room = _MOST_PIECES - piece_count(lead + subject)

    def size(piece: str) -> int:
        return piece_count(piece) if len(piece) <= _LONGEST else room + len(piece)

    line = block.line
    counted = 0
    splitter = TextSplitter.from_callback(size, room)
    for start, piece in splitter.chunk_indices(re.sub(f"[{_WRAP}{_PLAIN_WRAP}]", " ", text)):
        line += len(re.findall(f"[\n{_WRAP}{_PLAIN_WRAP}]", text[counted:start]))
        counted = start
        if any(map(str.isalnum, piece)) and not (subject and piece == block.subject):
            repeated = "" if piece.startswith(block.subject) else subject
            yield lead + repeated + shown[start : start + len(piece)], line
