"""retaug site: the explorer as pages that need no server."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from retaug.cli.options import AddedMemory, Memory, complain, loaded, with_memories
from retaug.common.errors import RetaugError
from retaug.common.progress import one_line
from retaug.data.formats.batches import Item
from retaug.data.formats.grids import is_table, read_text
from retaug.data.formats.layouts import opened
from retaug.data.formats.tables import TableOptions
from retaug.questions.task import QUESTIONS
from retaug.tasks import CODE, DIGITS, PHOTOS, REVIEWS
from retaug.tasks.task import Task

if TYPE_CHECKING:
    from retaug import Explanation, Model

MOST_INPUTS = 50


def site(
    folder: Annotated[Path, Argument(help="A new or empty folder, or an earlier site's.")],
    inputs: Annotated[
        list[str] | None,
        Argument(help="Your photos, texts or Java: files, folders, zips, or texts in quotes."),
    ] = None,
    model: Annotated[
        str | None, Option(help="A name from `retaug models`, a folder or hf:NAME.")
    ] = None,
    memory: Memory = None,
    add_memory: AddedMemory = None,
    edits: Annotated[str | None, Option(help="Use the memory edits saved under this name.")] = None,
    notes: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A Markdown file to stand above.")
    ] = None,
    with_datasets: Annotated[
        bool,
        Option("--with-datasets", help="Include public datasets' photos, captions and reviews."),
    ] = False,
) -> None:
    """Write pages that need no server or network: of the samples, or of your own inputs."""
    from retaug.site import pages, publishing

    if not inputs and (model or memory or add_memory or edits):
        raise RetaugError("A model, a memory or edits are for inputs of your own; name some.")
    publishing.check_folder(folder)
    own_words = read_text(notes, None) if notes else ""
    if inputs:
        chosen = with_memories(
            loaded(model or _task_of(inputs[0]).default_model), memory, add_memory
        )
        chosen = chosen.load_edits(edits) if edits else chosen
        sections = [pages.answer_section(chosen, _answers(chosen, inputs), with_datasets)]
    else:
        sections = pages.sample_sections(with_datasets)
    files = pages.files(sections, own_words)
    size = publishing.write_folder(folder, files)
    count = f"{len(files)} page{'s' if len(files) > 1 else ''}"
    print(one_line(f"Wrote {count} ({size / 1e6:.1f} MB). Open {folder / 'index.html'}"))
    pages_shown = [page for section in sections for page in section.pages]
    own_examples = {name for page in pages_shown for name in page.own_examples}
    if own_examples:
        print(f"The site shows these examples of your own memory, whole: {len(own_examples)}.")
    if with_datasets:
        print("It shows examples of public datasets; check their terms before you publish it.")


def _task_of(first_input: str) -> Task:
    """The task that an input's ending calls for, or those of the files in a folder or zip."""
    if not _is_path(first_input):
        return REVIEWS
    path = opened(Path(first_input))
    files = [file for file in path.rglob("[!.]*") if file.is_file()] if path.is_dir() else [path]
    if any(file.suffix.lower() == ".java" for file in files):
        return CODE
    return REVIEWS if all(_is_text(file) or is_table(file) for file in files) else PHOTOS


def _is_text(path: Path) -> bool:
    return path.suffix.lower() in (".txt", ".md")


def _is_path(given: str) -> bool:
    """Whether an argument names a file or folder. A missing file is not taken for a text."""
    if os.path.exists(given):  # noqa: PTH110 (Path's fails on a long text)
        return True
    if re.fullmatch(r"\S*\.[A-Za-z]\w{1,6}", given):
        raise RetaugError(f"{given} does not exist; check the path.")
    return False


def _answers(model: "Model", inputs: list[str]) -> list[tuple[str, "Explanation"]]:
    """Each input's label and answer. One bad input stops the site before its slow work begins."""
    if model.task is DIGITS:
        raise RetaugError(f"{model.name} retrieves nothing to show; choose another model.")
    items = list(islice(_items(model.task, inputs), MOST_INPUTS + 1))
    if not 0 < len(items) <= MOST_INPUTS:
        raise RetaugError(f"A site takes 1 to {MOST_INPUTS} inputs; choose so many.")
    answers = []
    for item in items:
        file = item.source if isinstance(item.source, Path) else item.path
        try:
            if isinstance(item.source, RetaugError):
                raise item.source
            answers.append((file.stem if file else item.input, model.explain(item.source)))
        except RetaugError as error:
            place = "" if isinstance(item.source, Path) else item.path or item.where
            raise RetaugError(f"{place}: {error}" if place else str(error)) from error
    return answers


def _items(task: Task, inputs: list[str]) -> Iterator[Item]:
    for given in inputs:
        if task is QUESTIONS or (task is REVIEWS and not _is_path(given)):
            yield Item("", given)
        elif task is REVIEWS and _is_text(Path(given)):
            yield Item("", read_text(Path(given), None), Path(given))
        else:
            items, notes = task.batch(Path(given), TableOptions())
            for note in notes:
                complain(note)
            yield from items
