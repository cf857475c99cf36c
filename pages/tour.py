from retaug.ui import navigation

navigation.prepare()

from retaug.ui import tour

tour.draw()
