"""Java as the code models read it: its tokens, and the comment that describes its class."""

import html
import re
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import ClassVar, NamedTuple

from pygments.lexer import inherit
from pygments.lexers.jvm import JavaLexer
from pygments.token import Comment, Name, Number, Punctuation, String, Whitespace

from retaug.common.errors import RetaugError
from retaug.common.files import digest
from retaug.data.text import MAX_WORDS, Span, spans, tokenize

MAX_CHARACTERS = 2_000_000
READ_TOKENS = 300
_PREPARED = 400  # lexemes that HabeasCorpus's prepared form keeps
_MOST_IMPORTED = 300  # lexemes of imports that still leave room for the class
_LONGEST_KEPT = 8000  # characters; a prepared form is shorter
_LITERALS = {'""': "<string>", "'c'": "<char>", "0": "<number>"}
_IMPORT = re.compile(r"import\s+(static\s+)?\w+\.")  # not a prepared form's, which is cut already
_ACRONYMS = re.compile(r"(?<![A-Z])[A-Z]{2,}s\b")
_LICENCE = re.compile(r"licensed (to|under)|copyright (\(c\)|©|\d{4})", re.IGNORECASE)


class _Lexer(JavaLexer):  # type: ignore[misc]
    """Pygments also guesses at what a name is for, and a guess can swallow the tokens after it.
    These rules come first, so that spacing changes nothing and 10f is one number."""

    tokens: ClassVar = {
        "root": [
            (r"\s+", Whitespace),
            (r"//[^\n]*|/\*.*?(?:\*/|\Z)", Comment),
            (r"(?:[^\W\d]|\$)[\w$]*", Name),
            (r"0[xX](?:[pP][+-]|[\w.])*|\.?\d(?:[eE][+-]|[\w.])*", Number),
            (r"'(?:\\[^\n]|[^\\'\n]){1,6}'", String.Char),
            (r"[.@]", Punctuation),
            inherit,
        ]
    }


class _Lexeme(NamedTuple):
    text: str  # a literal is blanked; an operator comes a character at a time
    start: int
    end: int


def checked(source: str) -> str:
    """A user's source with plain line breaks; refuses what no code model could read."""
    if len(source) > MAX_CHARACTERS:
        raise RetaugError(
            f"The source has {len(source):,} characters; shorten it to {MAX_CHARACTERS:,} or fewer."
        )
    source = re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff"))
    if re.search(r"\tTokenName\w+\t", source):
        raise RetaugError(
            "That is a table of tokens, not Java code; HabeasCorpus has its sources under "
            "eclipse_workspace."
        )
    if {";", "{"}.isdisjoint(lexeme.text for lexeme in _code(source)):
        raise RetaugError("That is not Java code; give the source of a class.")
    return source


def tokens(source: str) -> list[Span]:
    """The tokens that a model reads: names in their parts, and literals as their kind.

    Dots are left out, since they are a sixth of the code.
    """
    read = []
    for text, start, end in _code(source):
        if text in _LITERALS:
            read.append(Span(_LITERALS[text], start, end))
        elif parts := spans(text, "comment"):
            read += [Span(word, start + left, start + right) for word, left, right in parts]
        elif text != ".":
            read.append(Span(text, start, end))
    return read[:READ_TOKENS]


def words(source: str) -> tuple[str, ...]:
    """The words of `tokens`. They are cached for a short source, as a prepared form is."""
    return _words(source) if len(source) < _LONGEST_KEPT else _words.__wrapped__(source)


@lru_cache(maxsize=2**14)  # training asks for each file in every epoch
def _words(source: str) -> tuple[str, ...]:
    return tuple(sys.intern(token.word) for token in tokens(source))


def shortfall(source: str) -> str:
    """A warning, if the model has stopped reading before any type is declared."""
    read = words(source)
    if len(read) > 100 and {"class", "interface", "enum", "record"}.isdisjoint(read):
        return "The model reads only a file's start, and met no class there; remove some imports."
    return ""


def source_id(source: str) -> str:
    """An id that is the same for sources that a model cannot tell apart."""
    return digest(" ".join(words(source)))


def gist(source: str) -> str:
    """What a sentence encoder gets: each word of the names, once."""
    return " ".join(dict.fromkeys(word for word in words(source) if word.isalpha()))


def prepared(source: str) -> str:
    """The source in HabeasCorpus's prepared form: its first lexemes, on one line."""
    return " ".join(lexeme.text for lexeme in _code(source))


def laid_out(source: str) -> str:
    """A prepared form, broken into lines for a reader."""
    return re.sub(r"([;{}]) ", "\\1\n", source)


def comment(source: str) -> str:
    """What a model should write for a user's source."""
    # The tokenizer gives `ur ls` for URLs. The shipped models were trained so, and it must stay.
    return description(_ACRONYMS.sub(lambda match: match[0].capitalize(), last_javadoc(source)))


def last_javadoc(source: str) -> str:
    """The last Javadoc comment that stands before a class; empty if none does."""
    javadoc = ""
    waiting = ""  # a comment whose declaration has not come yet
    previous = ""
    parentheses = 0  # an annotation's arguments may hold braces, and Some.class
    for text, _, _ in _lexemes(source):
        parentheses += (text == "(") - (text == ")")
        if text.startswith("/**"):
            waiting = text[3:-2]
            parentheses = 0
        elif _is_markdown(text):
            line = re.sub(r"(?<=\])[(\[][^()\[\]]*[)\]]", "", text[3:])  # without a link's target
            waiting = f"{waiting}\n{line}" if _is_markdown(previous) else line
            parentheses = 0
        elif text in ("class", ";", "{", "}", "=") and parentheses <= 0:
            if text == "class" and waiting:
                javadoc = waiting
            waiting = ""
        previous = text
    return javadoc


def description(javadoc: str) -> str:
    """A Javadoc's first words, without markup or block tags; empty for a licence header."""
    if _LICENCE.search(javadoc[:200]):
        return ""
    text = re.split(r"(?<![\w{])@[a-z]", re.sub(r"@author[^\n]*", "", javadoc), maxsplit=1)[0]
    text = html.unescape(re.sub(r"</?[a-zA-Z][^<>]*>|\{@\w+", " ", text))
    return " ".join(tokenize(text, "comment")[:MAX_WORDS])


def _is_markdown(lexeme: str) -> bool:
    """Whether it is a line of a /// comment, and not a rule of slashes."""
    return lexeme.startswith("///") and not lexeme.startswith("////")


def _code(source: str) -> Iterator[_Lexeme]:
    """The first lexemes; without the imports, if the class would else be cut off for them."""
    lexemes = (lexeme for lexeme in _lexemes(source) if not lexeme.text.startswith(("//", "/*")))
    first = list(islice(lexemes, _PREPARED))
    crowded = len(first) - len(list(_without_imports(first))) > _MOST_IMPORTED
    if crowded and _IMPORT.search(source):
        return islice(_without_imports(chain(first, lexemes)), _PREPARED)
    return iter(first)


def _without_imports(lexemes: Iterable[_Lexeme]) -> Iterator[_Lexeme]:
    importing = False
    for lexeme in lexemes:
        if lexeme.text == "import":
            importing = True
        if not importing:
            yield lexeme
        if lexeme.text == ";":
            importing = False


def _lexemes(source: str) -> Iterator[_Lexeme]:
    string_start = None  # a string arrives in pieces
    for start, kind, text in _Lexer().get_tokens_unprocessed(f"{source} "):
        if kind is String:
            string_start = start if string_start is None else string_start
            continue
        if string_start is not None:
            yield _Lexeme('""', string_start, start)
            string_start = None
        if kind is not Whitespace:
            blanked = {String.Char: "'c'", Number: "0"}.get(kind, text)
            yield _Lexeme(blanked, start, start + len(text))
