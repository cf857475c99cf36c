import streamlit as st

from retaug.analysis.comparison import compare
from retaug.analysis.results import load_results
from retaug.plots.scores import gap_curves
from retaug.ui import address, inputs, navigation, pickers, show, states

navigation.enter(
    "Hidden states",
    "A captioner trains on the true previous word (teacher forcing) but runs on its own (free "
    "running), so it reaches states that it never trained in. ARNet is meant to narrow that gap.",
)
with show.problems():
    offered = pickers.cards("caption")
    pickers.missing_models(offered, address.get("left"), address.get("right"))
    left, right = st.columns(2, gap="medium")
    with left:
        first = pickers.model(offered, "Left model", "left", "flickr8k/arnet-control")
    with right:
        second = pickers.model(offered, "Right model", "right", "flickr8k/arnet")
    cards = (first, second)
    results = [load_results(card) for card in cards]

    show.section(
        "Where each caption ends",
        "Each line joins one test photo's last state under teacher forcing (filled blue) to its "
        "last state running free (open red); hover for both captions. The numbers are cosine "
        "distances between the full vectors of all test photos, with 95% intervals.",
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
    if first != second and first.data.data_digest == second.data.data_digest:
        show.notice(compare(results[0], results[1], "d_pw").summary)

    show.section(
        "How the gap grows",
        "The mean distance between the two runs at each step. They start from the same state, and "
        "part at the first word that differs.",
    )
    show.figure(gap_curves({one.name: one.notes["gap_by_step"] for one in results}), "gap")

    show.section(
        "The two paths for one photo",
        "Every state of both runs, in a PCA of their own, named by the word that it emits.",
    )
    source, known = inputs.pick(first.data)
    reference = st.text_input(
        "Reference caption, fed to the model", known, placeholder="Describe the photo"
    )
    if not reference:
        show.notice("Type a caption of this photo to see its two paths.")
        st.stop()
    for n, column in enumerate(st.columns(2, gap="medium")):
        with column, show.problems():
            states.own_paths(cards[n], source, reference, f"paths-{n}")
