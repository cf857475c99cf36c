from retaug.tasks import CODE
from retaug.ui import navigation, show
from retaug.ui.explain import captions

navigation.enter(
    "Code", "The model writes a Java class's comment from its code and from a neighbor's comment."
)
with show.problems():
    captions.page(CODE)
