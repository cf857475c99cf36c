from retaug.ui import navigation, show
from retaug.tasks import REVIEWS
from retaug.ui.explain import page

navigation.enter(
    "Reviews",
    "The model labels a text from its words and from the labels of similar texts, its neighbors.",
)
with show.problems():
    page.draw(REVIEWS)
