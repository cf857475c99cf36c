"""The one table of what the pages show and say for each task."""

from typing import NamedTuple

from retaug.data.formats.tables import Role
from retaug.tasks import CODE, DIGITS, PHOTOS, REVIEWS
from retaug.tasks.task import Task


class View(NamedTuple):
    page: str  # that explains one answer
    noun: str  # one input
    drop: str  # what can be uploaded
    edit: str = ""  # the label of the input's editor, where the input is text
    submit: str = ""  # the editor's button
    target_hint: str = ""  # an example of what the model writes
    prefix_hint: str = ""  # and of how that may begin
    columns: tuple[Role, ...] = ()  # that a table of its examples has
    sentence_memory: bool = False  # whether a file of bare sentences can be its memory
    batch: str = ""  # what a batch comes as
    batch_columns: bool = False  # whether that can be a table
    exports_table: bool = True  # whether a cleaned dataset can be read back from one
    side_by_side: str = "compare"  # the page that shows two models' answers


VIEWS: dict[Task, View] = {
    PHOTOS: View(
        page="photos",
        noun="photo",
        drop="your own photo",
        target_hint="two children play in the snow",
        prefix_hint="two people",
        columns=("photo", "text"),
        sentence_memory=True,
        batch="A zip of photos",
    ),
    REVIEWS: View(
        page="reviews",
        noun="text",
        drop="a text file",
        edit="Your text",
        submit="Classify",
        columns=("text", "title", "label"),
        batch="A table, or a zip of texts",
        batch_columns=True,
    ),
    CODE: View(
        page="code",
        noun="class",
        drop="a Java file",
        edit="Your code",
        submit="Write its comment",
        target_hint="tests the parser",
        prefix_hint="this class",
        batch="A zip of Java sources",
        exports_table=False,
    ),
    DIGITS: View(page="digits", noun="digit", drop="your own picture", side_by_side="digits"),
}
