import streamlit as st

from retaug.ui import navigation, pickers, query_params, show
from retaug.studies.lambda_sweep import CONTROLS
from retaug.tasks import TASKS
from retaug.ui.models import gaps, states

navigation.enter(
    "Hidden states",
    "In training, a decoder is always fed the true previous word (teacher forcing). In use it is "
    "fed its own words (free running), and so reaches states that it never trained in. That is "
    "**exposure bias**, and ARNet is meant to narrow the gap between the two kinds of state.",
)
with show.problems():
    writers = pickers.cards(*(task for task in TASKS.values() if task.writes))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        linked = (query_params.get("left") or query_params.get("right")).partition("/")[0]
        collection = pickers.dataset([card.data.name for card in writers.values()], linked)
        offered = {n: card for n, card in writers.items() if card.data.name == collection.name}
        with st.popover("Settings", icon=":material/tune:"):
            usual = f"{collection.name}/arnet"
            second = pickers.model(offered, "Right model", "right", usual, width=420)
            control = CONTROLS.get(second.variant_name, second.variant.continues or "baseline")
            usual = f"{collection.name}/{control}"
            first = pickers.model(offered, "Left model", "left", usual, width=420)
            drawing = gaps.drawing_settings()
    pickers.missing_models(offered, query_params.get("left"), query_params.get("right"))
    with show.problems():
        gaps.over_the_test_split(first, second, list(offered.values()), drawing)
    states.make_a_mistake(first, second)
    show.quiet(
        "Reviews and digits have no such gap: a classifier reads the true input at every step, "
        "and is never fed its own output."
    )
