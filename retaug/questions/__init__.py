"""Questions answered from a user's passages, and verdicts on the answers.

Importing this package enters its task in the core's table, and loads no network code.
"""

from retaug.questions.task import QUESTIONS
from retaug.tasks import TASKS

TASKS[QUESTIONS.name] = QUESTIONS
