from retaug.tasks import PHOTOS
from retaug.ui import navigation, show
from retaug.ui.explain import captions

navigation.enter(
    "Photos", "The model writes a caption from the photo and from its neighbors' captions."
)
with show.problems():
    captions.page(PHOTOS)
