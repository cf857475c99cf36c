"""Checks an installed retaug, away from any clone: it has to carry the app and the models."""

import json
import subprocess
from urllib.request import urlopen

from streamlit.testing.v1 import AppTest

from retaug.bench.measuring import serving
from retaug.common.files import APP_ROOT
from retaug.data.sets import samples
from retaug.ui import browser

assert "site-packages" in str(APP_ROOT) and (APP_ROOT / ".streamlit" / "config.toml").is_file()
printed = subprocess.check_output(["retaug", "caption", samples.photo_path("cat"), "--json"])
assert json.loads(printed)["output"]
with serving() as server, urlopen(f"{server.url}/_stcore/health") as health:
    assert health.read() == b"ok"
app = AppTest.from_file(APP_ROOT / "app.py", default_timeout=120)
app.session_state[browser.REPORTED] = {"name": "a browser"}
app.run()
assert app.title and not app.exception
assert not app.switch_page("pages/reviews.py").run().exception
assert "cards" in app.get("bidi_component")[-1].proto.json  # the live view, with its files
