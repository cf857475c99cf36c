import streamlit as st

from retaug.plots.scores import gap_curves
from retaug.studies.comparison import compare
from retaug.studies.results import load_results
from retaug.tasks import TASKS
from retaug.ui import address, inputs, navigation, pickers, show
from retaug.ui.models import states
from retaug.ui.views import VIEWS

navigation.enter(
    "Hidden states",
    "A decoder trains on the true previous word (teacher forcing) but runs on its own (free "
    "running), so it reaches states that it never trained in. ARNet is meant to narrow that gap.",
)
with show.problems():
    writers = pickers.cards(*(task for task in TASKS.values() if task.writes))
    with st.container(horizontal=True):
        linked = address.get("left").partition("/")[0]
        collection = pickers.dataset([card.data.name for card in writers.values()], linked)
        offered = {n: card for n, card in writers.items() if card.data.name == collection.name}
        control = next(c.control for c in collection.task.contrasts if c.variant == "arnet")
        first = pickers.model(offered, "Left model", "left", f"{collection.name}/{control}")
        second = pickers.model(offered, "Right model", "right", f"{collection.name}/arnet")
    pickers.missing_models(offered, address.get("left"), address.get("right"))
    written, read = collection.task.output_noun, VIEWS[collection.task].noun
    cards = (first, second)
    results = [load_results(card) for card in cards]

    show.section(
        f"Where each {written} ends",
        f"Each line joins one test {read}'s last state under teacher forcing (filled blue) to its "
        "last state running free (open red); hover for both texts. The numbers are cosine "
        "distances between the full vectors of the whole test split, with 95% intervals.",
    )
    with st.popover("Settings", icon=":material/tune:"):
        projection = address.choice(
            st.radio, "Projection", "projection", ["umap", "pca"], format_func=str.upper
        )
        pairs = address.slider("Pairs to draw", "pairs", 10, 1000, 150, step=10, width=260)
    for n, column in enumerate(st.columns(2, gap="medium")):
        with column:
            show.quiet(cards[n].name)
            states.end_states(results[n], projection, pairs, f"states-{n}")
    if first != second:
        show.notice(compare(results[0], results[1], "d_pw").summary)

    show.section(
        "How the gap grows",
        "The mean distance between the two runs at each step. They start from the same state, and "
        "part at the first word that differs.",
    )
    show.figure(gap_curves({one.name: one.notes["gap_by_step"] for one in results}), "gap")

    show.section(
        f"The two paths for one {read}",
        "Every state of both runs, in a PCA of their own, named by the word that it emits.",
    )
    source, known = inputs.pick(first.data)
    reference = st.text_input(
        f"Reference {written}, fed to the model", known, placeholder=f"Describe the {read}"
    )
    if not reference:
        show.notice(f"Type a {written} for this {read} to see its two paths.")
        st.stop()
    for n, column in enumerate(st.columns(2, gap="medium")):
        with column, show.problems():
            states.own_paths(cards[n], source, reference, f"paths-{n}")
