from retaug.ui import navigation, show
from retaug.tasks import CODE
from retaug.ui.explain import page

navigation.enter(
    "Code",
    "The model writes a Java class's comment from its code and from the comments of similar "
    "classes, its neighbors.",
)
with show.problems():
    page.draw(CODE)
