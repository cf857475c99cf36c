"""Private. All that differs between photos, reviews, code, digits and questions. It is light."""

from retaug.questions.task import Questions
from retaug.tasks.code import Code
from retaug.tasks.digits import Digits
from retaug.tasks.photos import Photos
from retaug.tasks.reviews import Reviews
from retaug.tasks.task import Task

PHOTOS, REVIEWS, CODE, DIGITS = Photos(), Reviews(), Code(), Digits()
QUESTIONS = Questions()
TASKS: dict[str, Task] = {task.name: task for task in (PHOTOS, REVIEWS, CODE, DIGITS, QUESTIONS)}
