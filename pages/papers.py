from retaug.ui import navigation

navigation.enter(
    "Papers", "The two papers behind retaug: how each model works, and which claims held."
)

from retaug.ui import papers

papers.page()
