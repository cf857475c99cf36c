"""The one table of what the pages show and say for each task."""

from typing import NamedTuple

from retaug.tasks import CODE, DIGITS, PHOTOS, REVIEWS
from retaug.tasks.task import Task


class View(NamedTuple):
    page: str
    noun: str  # one input
    drop: str  # what can be uploaded
    edit: str = ""  # where the input is text
    submit: str = ""
    target_hint: str = ""  # where the model writes
    prefix_hint: str = ""
    batch: str = ""  # what a batch comes as
    batch_columns: bool = False  # whether that can be a table
    exports_table: bool = True  # whether a cleaned dataset can be read back from one
    side_by_side: str = "compare"  # the page that shows two models' answers


VIEWS: dict[Task, View] = {
    PHOTOS: View(
        "photos", "photo", "your own photo", target_hint="two children play in the snow",
        prefix_hint="two people", batch="A zip of photos",
    ),
    REVIEWS: View(
        "reviews", "text", "a text file", "Your text", "Classify",
        batch="A table, or a zip of texts", batch_columns=True,
    ),
    CODE: View(
        "code", "class", "a Java file", "Your code", "Write its comment",
        "tests the parser", "this class", "A zip of Java sources", exports_table=False,
    ),
    DIGITS: View("digits", "digit", "your own picture", side_by_side="digits"),
}  # fmt: skip
