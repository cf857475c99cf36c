from retaug.ui import navigation, show
from retaug.ui.questions import page

navigation.enter(
    "Questions",
    "A language model answers from passages of your documents. Which of them did it really use?",
)
with show.problems():
    page.draw()
