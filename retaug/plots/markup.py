"""Small pieces of HTML, for the pages and for exports. Every text that goes in is escaped."""

import base64
import io
from collections.abc import Sequence
from difflib import SequenceMatcher
from html import escape

from PIL import Image

from retaug.plots.style import ACCENT, faded
from retaug.retrieval.catalog import Catalog


def shrunk(photo: Image.Image, side: int) -> Image.Image:
    copy = photo.copy()
    copy.thumbnail((side, side))
    return copy


def data_uri(photo: Image.Image, form: str = "JPEG") -> str:
    photo.save(saved := io.BytesIO(), form, quality=85)
    return f"data:image/{form.lower()};base64,{base64.b64encode(saved.getvalue()).decode()}"


def thumbnail(catalog: Catalog, example_id: str) -> str:
    """An example's photo as a data URI; empty if it is not at hand."""
    photo = catalog.is_photo(example_id) and catalog.photo(example_id)
    return data_uri(shrunk(photo, 320)) if photo else ""


def differing(words: Sequence[str], other: Sequence[str]) -> set[int]:
    """The positions of the words that `other` does not have in that place."""
    one, two = sorted(([*words], [*other]))  # so that both sides align alike
    same = SequenceMatcher(None, one, two, autojunk=False).get_matching_blocks()
    kept = {(b.a if one == [*words] else b.b) + n for b in same for n in range(b.size)}
    return set(range(len(words))) - kept


def differences(text: str, other: str) -> str:
    """`text`, with the differing words marked."""
    changed = differing(text.split(), other.split())
    style = f"background:{faded(ACCENT, 0.3)};color:inherit;border-radius:4px;padding:0 2px"
    return " ".join(
        f'<mark style="{style}">{escape(word)}</mark>' if n in changed else escape(word)
        for n, word in enumerate(text.split())
    )
