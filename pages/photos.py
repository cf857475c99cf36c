from retaug.ui import captions, navigation, show

navigation.enter(
    "Photos", "The model writes a caption from the photo and from its neighbors' captions."
)
with show.problems():
    captions.page("caption")
