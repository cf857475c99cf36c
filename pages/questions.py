from retaug.ui import navigation

navigation.enter(
    "Questions",
    "A language model answers from passages of your documents. Which of them did it really use?",
)

from retaug.ui import questions, show

with show.problems():
    questions.draw()
