from retaug.ui import navigation

navigation.enter(
    "Reviews",
    "The model labels a text from its words and from the labels of similar texts, its neighbors.",
)

from retaug.tasks import REVIEWS
from retaug.ui import explaining, show

with show.problems():
    explaining.draw(REVIEWS)
