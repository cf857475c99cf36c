from retaug.ui import navigation

navigation.enter(
    "Edit memory",
    "Add, remove or relabel training examples, and the model's answers follow with no training. "
    "The edits hold wherever a model answers your input, and for you alone.",
)

from retaug.ui import edit_memory, show

with show.problems():
    edit_memory.draw()
