from retaug.ui import navigation

navigation.enter(
    "Your data", "Which entries of your memory make the answers wrong? Find them, and mend them."
)

from retaug.ui import show, your_data

with show.problems():
    your_data.draw()
