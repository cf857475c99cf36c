"""Cuts an answer into sentences, and tells those that claim something from those that do not.

It reads English by patterns, and runs no model. What a chat model puts around its claims is
blanked out: its thinking, citations, list marks and lead-ins. Blanking keeps every position, so
a span means the same in the answer and in what is left of it.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

Span = tuple[int, int]
Kind = Literal["claim", "no claim", "declined"]


def _any_of(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


def _words(listed: str) -> str:
    return _any_of(*listed.split())


# Where a sentence ends
_ABBREVIATIONS = r"Mr Mrs Ms Dr Prof St Mt vs Fig approx p pp [A-Z] e\.g i\.e"
_FULL_STOP = "".join(rf"(?<!\b{short})" for short in _ABBREVIATIONS.split()) + r"\."
_SENTENCE_END = rf"(?:{_FULL_STOP}|[!?])[\"')*]*(?=\s+[^\sa-z])"
_SECTION_NUMBER = r"(?:\A|(?<= > ))\d{1,2}(?:\.\d+)*\.(?= .{1,300}:\n)"  # in a passage's headings
_FIXED_SPACE = r"[\u00a0\u202f]"  # some chat models write one before a number
_SENTENCE_START = r"(?:^|(?<=[.!?:] )) *"

# How an answer speaks of its passages: "the provided context", "passages 1 and 2", "guide.pdf"
_SOURCE = _words("passage context document source text excerpt snippet doc chunk") + "s?"
_NUMBERS = r"#?\d+(?: ?(?:,|&|-|and|, and|or) ?(?:passage )?\d+)*"
_GIVEN = _words(
    "the these those this your both all provided given above available retrieved supplied "
    "attached three first second third"
)
_FILE = r"\b[\w-]{1,80}\.(?:pdf|md|txt|docx?|html?|csv)"
_INFORMATION = r"information(?: (?:provided|given|available|I have))*"
_PASSAGES = _any_of(
    rf"(?:{_GIVEN} ){{1,3}}(?:{_SOURCE}|search results|documentation)(?: {_NUMBERS})?",
    rf"{_SOURCE} {_NUMBERS}",
    r"passages?|context",
    _FILE,
)
_MATERIAL = _any_of(
    rf"(?:(?:{_GIVEN} ){{0,3}}{_INFORMATION} (?:in|from|by) )?"
    rf"{_PASSAGES}(?: (?:you )?(?:provided|given|above))?\b",
    rf"(?:{_GIVEN} ){{1,3}}{_INFORMATION}",
)
_SAY = _words(
    "state say mention note explain suggest indicate show emphasize highlight describe report "
    "provide outline discuss confirm list focus"
)

_THINKING = _any_of(
    r"<(think|thinking|thought|reasoning|scratchpad|analysis|reflection)>.*?(?:</\1>|\Z)",
    r"\[THINK\].*?(?:\[/THINK\]|\Z)",
    r"<\|channel>thought.*?(?:<channel\|>|\Z)",  # Gemma's, and then that of gpt-oss
    r"<\|channel\|>analysis.*?(?:<\|channel\|>final<\|message\|>|\Z)",
    r"\A\W*(?:thought|thinking|reasoning)\W{0,3}:.*?\n(?=\W*(?:final )?answer\W{0,3}:)",
    r"\A(?:(?!<think>).)*?</think>",  # its opening stood in the prompt
)
_LIST_MARK = (
    r"^[ \t>]*(?:(?:[-*+\u2022\u2013]|#{1,6}|\(?\d{1,2}[.)]|\(?[a-z]\)) +(?=\S)|step \d+[:.])"
)
_MARKUP = (
    r"<(sup|cite|source|ref)\b[^<>]*>[^<>]{0,80}</\1>|</?[a-z]\w*>",
    _LIST_MARK,
    r"(?<=[:,;] )\(?\d[.)](?= \S)",  # a list within a line
    r"\*+|`+|__",
)
_CITATIONS = (
    rf"^ *\[\^?\d+\](?::| .{{0,80}}(?:{_FILE}|https?:)).*",  # a footnote
    r"\(\d{1,2}(?:, ?\d{1,2})*\)(?=[.,;]| *$)|\[[a-z_]{1,12}[ _:#-]+[\w-]{0,40}\d[\w-]{0,40}\]",
    r"\[[^\[\]\n]{0,200}\]\(\w+:[^)\s]*\)(?=[. ]*$)|(?<=\])\(\w+:[^)\s]*\)",  # links
    rf"\[+\^?(?:[a-z]{{1,9}}[ _:-]*)?{_NUMBERS}\]+",  # [1], [^2], [doc3]
    r"\u3010[^\u3011\n]{0,200}\u3011|(?<=[.,])[\u00b9\u00b2\u00b3\u2074-\u2079]+",
    rf"[(\[](?:see |from |per )?(?:{_SOURCE}|refs?|references?|citations?|pages?|pp?\.|section)"
    r"(?: ?:| ?#?\d)[^()\[\]\n]{0,200}[)\]]",
    rf"[(\[][^()\[\]\n]{{0,80}}{_FILE}[^()\[\]\n]{{0,80}}[)\]]",
    r"\((?-i:[A-Z])[^()\d\n]{1,40}et al\.,? \d{4}\)",
    rf"{_SENTENCE_START}(?:sources?|references?|citations?) *:(?: *\n(?:.+\n?)*|.*)",
    r"(?-i:\bSources?): *\S.*",
)
_LEAD_INS = (
    rf"\b(?:according to|on|see) pages? {_NUMBERS}(?: of (?:{_FILE}|the \w+))?,?",
    rf"\b(?:based (?:\w+ )?(?:up)?on|according to|as per) {_MATERIAL}[,:]?",
    rf"{_SENTENCE_START}(?:based on|according to) (?-i:[a-z' ]{{1,50}})[,:]",
    r", according to (?-i:[a-z' ]{1,50})(?=\.|$)",
    rf"{_SENTENCE_START}from what I (?:can )?\w+,",
    rf"{_SENTENCE_START}(?:it (?:appears|seems)|I (?:found|think)) that",
    rf"\b(?:as )?(?:{_SAY}e?d|shown|given|found|seen) (?:in|by) {_MATERIAL}[,:]?",
    rf"{_SENTENCE_START}(?:from|in|per|given|using|looking at) {_MATERIAL}[,:]",
    rf"\b(?:as )?{_MATERIAL}(?: also| further| \w+ly)? {_SAY}(?:e?s)?\b"
    r"(?: that\b|[:,]|(?: \w+)? (?:information|details|instructions) (?:on|about|for)\b| on\b)?",
    rf"\b(?:in|from|using) (?:passages? {_NUMBERS}|(?:{_GIVEN} ){{1,3}}passages?\b)",
    rf"{_SENTENCE_START}(?:sure(?: thing)?|certainly|of course|absolutely|okay|alright)[!,.]",
    rf"{_SENTENCE_START}(?:that's a |what a )?(?:great|good) question[!,.]",
    rf"{_SENTENCE_START}here(?:'s| is| are) [^:.\n]{{1,80}}:",
    r"\b(?:the )?(?:final |short |correct )?answer(?: to (?:your|the) question)?(?: is\b:?| *:)",
    rf"{_SENTENCE_START}(?:A|response|note|summary) *:",
    r"\bin (?:short|summary|conclusion|other words)[,:]",
    r"\bto (?:sum up|summarize|answer your question)[,:]",
    r"\b(?:it(?:'s| is) (?:also )?(?:important to note|worth noting)|please note) that\b",
    rf"\bpassages? {_NUMBERS}:?",  # or its number would count as made up
)
_FRAMES = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (*_MARKUP, *_CITATIONS, *_LEAD_INS)
]

_PLEASANTRY = r"\W*" + _any_of(
    r"(?:I )?hope (?:this|that)|(?:please )?(?:let me|feel free)|let's |if you (?:have|need) any ",
    r"(?:I'd be |I'm |I am )?(?:happy|glad) to|I can help|thank you|good luck",
    r"here(?:'s| is| are) (?:my|the|a brief|an|your) answer|here(?:'s| is) what I found",
    r"(?:thanks|enjoy|that's it|I(?:'m| am) (?:sorry|afraid)|sorry|I apologi[sz]e)\W*$",
    r"(?:unfortunately|however|therefore)\W*$",
)
_WRITING = (
    _words(
        "handbook manual guide guideline policy policies faq article page file record note report "
        "contract material website wiki base"
    )
    + "s?"
)
_NOT = r"(?:\b(?:not|never|cannot)|n't)"
_CANNOT = rf"[\w' ]{{0,24}}?(?:{_NOT}|\bunable|\bno)(?: \w+){{0,3}}?"
_DECLINING = _any_of(
    rf"\b(?:I|we)\b{_CANNOT} {_words('know find answer say tell determine sure certain idea')}\b",
    # But "We do not provide refunds" is a claim.
    rf"\bI\b{_CANNOT} {_words('aware see locate provide help assist confirm details data access')}",
    rf"\b(?:{_SOURCE}|documentation|information)\b[^.;]{{0,60}}?(?:{_NOT}|\bfails? to)"
    rf"(?: \w+){{0,2}}? (?:{_SAY}|contain|includ|specif|give|offer|address|answer|cover|tell|said"
    r"|available|enough|sufficient)",
    rf"\b(?:it|they) do(?:es)? ?{_NOT} (?:\w+ly )?(?:mention|say|specify|explain|state)\b",
    # But "The policy does not cover floods" is a claim.
    rf"\b{_WRITING} (?:do(?:es)? ?{_NOT} (?:\w+ly )?(?:mention|say|specify|explain|state|address)"
    r"|says? nothing|(?:is|are) silent)\b",
    rf"{_NOT} (?:provide|give|contain|have) (?:\w+ ){{0,2}}(?:information|instructions|details)",
    rf"\b(?:none of|neither|nothing in) {_MATERIAL}",
    rf"\b{_SOURCE} (?:says? nothing|(?:is|are) silent)",
    rf"(?:\bno|\binsufficient|{_NOT} (?:enough|sufficient|any))(?: \w+){{0,2}}? "
    r"(?:information|mention|answer|context|documents|passages)\b",
    r"\b(?:unable|impossible|not possible|not able) to (?:\w+ )?(?:answer|determine|say|provide a)",
    rf"{_NOT} be (?:answered|determined)|{_NOT} (?:\w+ )?(?:mentioned|specified|stated)\b",
    rf"(?:{_NOT} (?:\w+ ){{0,2}}(?:in|from|by)|\b(?:outside|beyond)(?: the scope of)?) {_MATERIAL}",
    r"^\W*(?:unknown|unanswerable|n/a|not (?:found|known|available|provided|sure)|no idea"
    r"|(?:don't|do not) know)\W*$",
)
# What is said after declining, to send the user elsewhere.
_REFERRAL = r"(?:\W|\w+,)*(?:for more \w+, )?" + _any_of(
    r"please \w+|you (?:may|might|could|can) (?:\w+ ){0,2}(?:try|check|consult|contact|ask|look)",
    r"I(?: would|'d)? (?:recommend|suggest) |try |if you (?:can |could )?(?:provide|share|give)",
)
_TURN = r"(?<=[,;]) (?=(?:though|although|however)\b)|(?<=;) | (?=but )"


class Sentence(NamedTuple):
    span: Span  # in the answer
    kind: Kind
    bare: str  # the text of the span, with spaces in place of what claims nothing

    @property
    def claim(self) -> str:
        """What it says, in one line and without its full stop."""
        return re.sub(r" ([.,;:])", r"\1", " ".join(self.bare.split())).strip(" ,:;.")


def sentence_spans(text: str, at_lines: bool = False) -> list[Span]:
    """Where each sentence of a text stands. One also ends at an empty line, or at every line."""
    gap = r"\n" if at_lines else r"\n[^\S\n]*\n"
    text = re.sub(_SECTION_NUMBER, lambda number: "0" * len(number[0]), text)  # which ends none
    matches = re.finditer(rf"\S.*?(?:{_SENTENCE_END}|(?={gap})|\Z)", text, re.DOTALL)
    return [(match.start(), match.start() + len(match[0].rstrip())) for match in matches]


def without_thinking(answer: str) -> str:
    return re.sub(_THINKING, _blank, answer, flags=re.DOTALL | re.IGNORECASE)


def sentences_of(answer: str) -> list[Sentence]:
    """The sentences of an answer, in order. What lies between them claims nothing either."""
    spoken = re.sub(_FIXED_SPACE, " ", without_thinking(answer))
    bare = spoken
    for frame in _FRAMES:
        bare = frame.sub(_blank, bare)
    sentences = []
    declined_list = False  # as after "The passages do not say:"
    for start, end in sentence_spans(_with_breaks(bare, spoken), at_lines=True):
        line_start = spoken.rfind("\n", 0, start) + 1
        is_item = re.match(_LIST_MARK, spoken[line_start:]) is not None
        is_heading = _is_heading(spoken[line_start:]) and bool(bare[end:].strip())
        for span in _clauses(spoken, start, end):
            text = bare[slice(*span)]
            if _declines(spoken[slice(*span)]) or (declined_list and is_item):
                sentences.append(Sentence(span, "declined", text))
            elif is_heading or _claims_nothing(text) or _refers_elsewhere(text, sentences):
                sentences.append(Sentence(span, "no claim", text))
            else:
                sentences.append(Sentence(span, "claim", text))
        if not is_item:
            declined_list = sentences[-1].kind == "declined" and bare[:end].endswith(":")
    return sentences


def _with_breaks(bare: str, spoken: str) -> str:
    """Starts a line with each sentence whose capital was blanked out with its lead-in."""
    letters = list(bare)
    for stop in re.finditer(rf"(?:{_FULL_STOP}|[!?]) (?=[A-Z])", spoken):
        if bare[stop.start()] != " ":
            letters[stop.end() - 1] = "\n"
    return "".join(letters)


def _clauses(text: str, start: int, end: int) -> list[Span]:
    """Cuts "I don't know, but it may be Ada" in two, so that no claim hides in a refusal."""
    if not _declines(text[start:end]):
        return [(start, end)]
    turns = [turn.start() for turn in re.compile(_TURN).finditer(text, start, end)]
    starts = [start, *(turn + 1 for turn in turns)]
    return list(zip(starts, [*turns, end], strict=True))


def _declines(text: str) -> bool:
    return re.search(_DECLINING, text, re.IGNORECASE) is not None


def _refers_elsewhere(text: str, before: Sequence[Sentence]) -> bool:
    if not any(sentence.kind == "declined" for sentence in before) or re.search(r"\d", text):
        return False
    return re.match(_REFERRAL, text, re.IGNORECASE) is not None


def _is_heading(line: str) -> bool:
    return re.match(r" *(?:#+ .*|\*\*[^*.\d\n]*\*\* *)\n", line) is not None


def _claims_nothing(text: str) -> bool:
    if not re.search(r"[^\W_]", text) or re.match(_PLEASANTRY, text, re.IGNORECASE):
        return True
    introduces = text.rstrip().endswith(":") and not re.search(r"\b\d{4}\b", text)
    return introduces or text.rstrip().endswith("?")


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])
