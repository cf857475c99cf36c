"""Private. All that differs between photos, reviews, code and digits. It is light.

A subject may enter a task of its own in `TASKS`.
"""

from retaug.tasks.code import Code
from retaug.tasks.digits import Digits
from retaug.tasks.photos import Photos
from retaug.tasks.reviews import Reviews
from retaug.tasks.task import Task

PHOTOS = Photos()
REVIEWS = Reviews()
CODE = Code()
DIGITS = Digits()
TASKS: dict[str, Task] = {task.name: task for task in (PHOTOS, REVIEWS, CODE, DIGITS)}
