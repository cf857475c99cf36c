from retaug.ui import navigation

navigation.enter(
    "Code",
    "The model writes a Java class's comment from its code and from the comments of similar "
    "classes, its neighbors.",
)

from retaug.tasks import CODE
from retaug.ui import explaining, show

with show.problems():
    explaining.draw(CODE)
