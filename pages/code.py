from retaug.ui import captions, navigation, show

navigation.enter(
    "Code", "The model writes a Java class's comment from its code and from a neighbor's comment."
)
with show.problems():
    captions.page("comment")
