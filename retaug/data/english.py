"""The little grammar that captions need: articles, prepositions and stop words."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


ARTICLES = _set("a an the")
PREPOSITIONS = _set(
    "to in on at with by for from up down out off over under into onto through near next behind "
    "beside between along across around above below against inside outside atop underneath "
    "towards toward past during about like"
)
# Nothing in a photo can be pointed at for these.
STOP_WORDS = (ARTICLES | PREPOSITIONS) | _set(
    "and or of is are it its his her their 's n't was were be been being has have had having that "
    "this these those there who which what while as but so if than then not no some other another "
    "each all both very several many he she they him them one two three four five six front "
    "together just also can where away top side middle"
)
