"""The one list of what stands on the core and must be known to it.

Importing this module enters all of it in the core's tables, and loads no network code. Each way
into retaug does so first: the library, the app and the command line.
"""

from retaug import everyday, questions  # noqa: F401 (each enters itself)
from retaug.common.specialties import VIEWS

VIEWS["Explanation"] = "retaug.plots.live.page:notebook_html"
