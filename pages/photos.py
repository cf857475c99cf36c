from retaug.ui import navigation

navigation.enter(
    "Photos",
    "The model writes a caption from the photo and from the captions of similar training "
    "photos, its neighbors.",
)

from retaug.tasks import PHOTOS
from retaug.ui import explaining, show

with show.problems():
    explaining.draw(PHOTOS)
