import streamlit as st

from retaug.ui import navigation

navigation.enter(
    "Hidden states",
    "In training, a model is fed a person's words (*teacher forcing*). In use, it is fed its own "
    "(*free running*). **How far apart does that take its hidden state, the vector that sums up "
    "what it has read, and does ARNet narrow this gap?**",
)

from retaug.exposure.sweep import CONTROLS
from retaug.store.datasets import DatasetCatalog
from retaug.ui import gallery, hidden_states, pickers, query_params, show, state_paths

with show.problems():
    writers = {name: card for name, card in pickers.cards().items() if "d_pw" in card.scores}
    answer, choices = st.columns([3, 2], gap="medium", vertical_alignment="bottom")
    with choices, show.row():
        usual = query_params.get("left") or query_params.get("right") or "everyday/arnet"
        datasets = [card.data.name for card in writers.values()]
        collection = pickers.dataset(
            datasets, usual.partition("/")[0] if usual in writers else None
        )
        offered = {n: card for n, card in writers.items() if card.data.name == collection.name}
        with st.popover("Models", icon=":material/tune:"):
            usual = f"{collection.name}/arnet"
            second = pickers.model(offered, "Model", "right", usual, width=420)
            controls = CONTROLS.get(second.variant_name), second.variant.continues, "baseline"
            names = (f"{collection.name}/{name}" for name in (*controls, "best-control"))
            usual = next((name for name in names if name in offered), second.name)
            first = pickers.model(offered, "Compared with", "left", usual, width=420)
        if not DatasetCatalog(second.data).has_test_split:
            gallery.offer_photos(second.data)
    pickers.missing_models(offered, query_params.get("left"), query_params.get("right"))
    view = None
    with show.problems():
        view = hidden_states.over_the_test_split(first, second, list(offered.values()), answer)
    with show.problems():
        state_paths.one_input(first, second, view)
    if view:
        hidden_states.details(view, list(offered.values()))
    show.quiet(
        "Reviews and digits have no such gap: a classifier reads the true input at every step, "
        "and is never fed its own output."
    )
