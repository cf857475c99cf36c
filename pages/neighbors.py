from retaug.ui import navigation

navigation.enter(
    "Neighbors",
    "Each dot is a training example, placed near those that the model finds similar.",
)

from retaug.ui import neighbors, show

with show.problems():
    neighbors.draw()
