from retaug.ui import navigation, show
from retaug.tasks import PHOTOS
from retaug.ui.explain import page

navigation.enter(
    "Photos",
    "The model writes a caption from the photo and from the captions of similar training "
    "photos, its neighbors.",
)
with show.problems():
    page.draw(PHOTOS)
