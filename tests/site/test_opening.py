"""Start's stored example. If these fail after a change, run: python -m retaug.site.opening"""

import json
import subprocess
import sys

import retaug
from retaug.common.files import APP_ROOT, OPENING_EXAMPLE
from retaug.plots.live.stored import stored_view, unpacked
from retaug.site import opening
from tests.plots.test_stored import assert_is_the_models, kept_ids

FIRST_RUN = """
import sys
from streamlit.testing.v1 import AppTest
app = AppTest.from_string(open(sys.argv[1]).read(), default_timeout=120)
from retaug.ui import background
background.warm_up = lambda: None
app.run()
assert not app.exception and "prior" in app.get("bidi_component")[-1].proto.json
print(*{"torch", "pandas", "scipy"} & set(sys.modules))
"""


def without_numbers(data):
    return json.loads(json.dumps(data | {"photo": ""}), parse_float=lambda _: 0)


def test_the_stored_answers_are_those_of_the_shipped_weights():
    stored = json.loads(OPENING_EXAMPLE.read_bytes())
    explanation, catalog = opening.example()
    fresh = stored_view(explanation, drops=False, catalog=catalog)
    assert without_numbers(stored["first"]) == without_numbers(fresh["first"])
    model = retaug.load(explanation.model)
    views = unpacked(stored)
    assert len(views) == 2 ** len(explanation.context)
    for key in [*list(views)[::60], ""]:
        answer = model.explain(explanation, neighbor=kept_ids(explanation, key))
        assert_is_the_models(views[key], model, answer)


def test_start_shows_its_measured_bars_before_the_library_is_imported():
    command = [sys.executable, "-c", FIRST_RUN, str(APP_ROOT / "app.py")]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == ""
