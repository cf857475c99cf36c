from retaug.ui import navigation

navigation.run()
