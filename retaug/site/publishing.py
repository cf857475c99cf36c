"""What may go into a site, which is made to be published, and how its folder is written."""

import json
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from retaug.common.errors import RetaugError
from retaug.common.files import atomic
from retaug.data.sets import downloads
from retaug.data.sets.public import PUBLIC
from retaug.model import Model
from retaug.plots.style import clipped
from retaug.pretrained.models import ExternalCard
from retaug.retrieval.catalog import Catalog, Content
from retaug.store.cards import Card

QUOTED = 300  # characters of a public dataset's text
_LIST_OF_FILES = ".retaug-site.json"


def public_ids(model: Model) -> Container[str]:
    """The ids of the entries that come from a public dataset, whatever memory the model has now."""
    card = model.card.host if isinstance(model.card, ExternalCard) else model.card
    if not isinstance(card, Card) or card.data.source not in PUBLIC:
        return ()
    return (Model.of(card) if model.is_changed else model).memory.rows


@dataclass(frozen=True)
class Publishable(Catalog):
    """A catalog without a public dataset's photos and captions, and with only its texts' openings.

    Such a neighbor is shown by its keywords and by a model's description, which ship with retaug.
    """

    whole: Catalog
    public: Container[str]

    def contents(self, ids: Sequence[str]) -> Iterator[Content]:
        before = downloads.by_visitor.set(False)  # as for a visitor who accepted no terms
        try:
            contents = list(self.whole.contents(ids))
        finally:
            downloads.by_visitor.reset(before)
        return (_reduced(content) if content.id in self.public else content for content in contents)

    def photo(self, example_id: str) -> Image.Image | None:
        return None if example_id in self.public else self.whole.photo(example_id)

    def is_photo(self, example_id: str) -> bool:
        return self.whole.is_photo(example_id)


def _reduced(content: Content) -> Content:
    if content.text and not content.captions:  # a review
        return replace(content, text=clipped(content.text, QUOTED))
    described = tuple(caption for caption in content.captions if caption == content.description)
    return replace(content, text=None, name=None, captions=described)


def check_folder(folder: Path) -> None:
    """Refuses a folder that holds anything but an earlier site."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise RetaugError(f"{folder} is a file; name a new or an empty folder for the site.")
    others = sorted({path.name for path in folder.iterdir()} - _earlier_files(folder))
    if others:
        raise RetaugError(
            f"{folder} holds {others[0]}, which is no part of a site that retaug made; name a new "
            "or an empty folder."
        )


def write_folder(folder: Path, pages: Mapping[str, str]) -> int:
    """Replaces an earlier site's pages with these, by file name. Gives their size in bytes."""
    check_folder(folder)
    earlier = _earlier_files(folder) - {_LIST_OF_FILES}
    _write(folder / _LIST_OF_FILES, json.dumps(sorted({*earlier, *pages})))  # if it is cut short
    for name, page in pages.items():
        _write(folder / name, page)
    for name in earlier - pages.keys():
        (folder / name).unlink()
    _write(folder / _LIST_OF_FILES, json.dumps(sorted(pages)))
    return sum((folder / name).stat().st_size for name in pages)


def _earlier_files(folder: Path) -> set[str]:
    """The files in the folder that its list names, and that list."""
    try:
        listed = json.loads((folder / _LIST_OF_FILES).read_bytes())
        return {path.name for path in folder.iterdir() if path.name in [*listed, _LIST_OF_FILES]}
    except (OSError, ValueError, TypeError):
        return set()


def _write(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, "utf-8")
