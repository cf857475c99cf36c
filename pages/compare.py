from html import escape

import streamlit as st

from retaug.ui import (
    external_models,
    gallery,
    inputs,
    navigation,
    pickers,
    query_params,
    session,
    show,
)
from retaug.plots.explanations import first_figure
from retaug.plots.markup import differences, share_bar
from retaug.tasks.systems import SYSTEMS
from retaug.ui.memory import choosing
from retaug.ui.views import VIEWS

USUAL = ("baseline", "icr-weighted", "sar-avg", "arnet", "best")
HOW_TO_READ = "Blue is the share of attention on the input, and orange that on the neighbors."
SETS = {
    "From NIC to retrieval": (*SYSTEMS, "icr-weighted"),
    "With and without retrieval": ("baseline", "icr-weighted", "sar-avg", "best-control", "best"),
    "ARNet and its rivals": ("arnet-control", "zoneout", "sampling", "arnet"),
}

navigation.enter(
    "Compare",
    "One input through several models, or memories. Marked words differ from the first "
    "column's, and all bars share one scale.",
)
with show.problems():
    with st.container(horizontal=True):
        comparable = pickers.cards(
            *(t for t, view in VIEWS.items() if view.side_by_side == "compare")
        )
        collection = pickers.dataset([card.data.name for card in comparable.values()], "everyday")
        offered = pickers.ranked(external_models.with_ours(), dataset=collection.name)
        usual = [f"{collection.name}/{v}" for v in USUAL]
        default = [name for name in usual if name in offered]
        cards = pickers.several_models(offered, default if default[1:] else list(offered)[:2])
        titles = choosing.with_additions(collection)
        memories = [choosing.OWN]
        if len(titles) > 1:
            memories = (
                query_params.several(
                    "Memories",
                    "memories",
                    list(titles),
                    memories,
                    format_func=titles.get,
                    max_selections=4,
                )
                or memories
            )
    with show.row("center", gap="xsmall"):
        st.caption("Ready-made sets:", width="content")
        for label, variants in SETS.items():
            # A dataset that lacks most of a set borrows it from a public one.
            for dataset in (collection.name, collection.task.dataset, "flickr8k"):
                names = [name for v in variants if (name := f"{dataset}/{v}") in comparable]
                if 2 * len(names) > len(variants):
                    chosen = {"dataset": dataset, "models": ",".join(names)}
                    query_params.button(label, label, "memories", values=chosen)
                    break
    pickers.missing_models(offered, *query_params.get("models").split(",")[: pickers.MOST_COMPARED])
    source = inputs.pick(cards[0].data if cards else collection, familiar=True).source
    if not cards:
        show.notice("Choose at least one variant.")
        st.stop()
    session.note_edits(collection)
    # A model that reads no neighbor would give the same answer with every memory.
    pairs = [(c, m) for c in cards for m in (memories if c.neighbors else [choosing.OWN])]
    cards, memories = map(list, zip(*pairs, strict=True))
    explanations = [
        choosing.applied(session.model(card), memory).explain(session.encoded(card.data, source))
        for card, memory in pairs
    ]
    figures = [first_figure(one) for one in explanations]
    if not collection.task.writes:
        by_word = [
            figure for figure, one in zip(figures, explanations, strict=True) if len(one.hidden)
        ]
        for figure in by_word:
            figure.update_yaxes(range=[0, 1.15 * max(max(f.data[0].y) for f in by_word)])
    elif not collection.task.has_regions:
        st.caption(HOW_TO_READ)
    else:
        left, right = st.columns([1, 5], vertical_alignment="center")
        with left:
            gallery.input_card(explanations[0].input)
        right.caption(HOW_TO_READ)
        if any("gate" in one.attention for one in explanations):
            right.caption("For a model with a gate, blue is how much of the photo it lets in.")

    crowded = min(len(explanations), 4) * max(len(one.tokens) for one in explanations) > 60
    across = min(2 if crowded else 4, len(cards))  # or the words under the bars would overlap
    columns = [c for _ in cards[::across] for c in st.columns(across)]
    for n, (column, card, one) in enumerate(zip(columns, cards, explanations, strict=False)):
        # The bars stand at the bottom, so that they line up whatever the captions' lengths.
        with column.container(border=True, height="stretch", vertical_alignment="distribute"):
            sure = f", {one.probabilities[one.output]:.1%}" if not collection.task.writes else ""
            own = memories[n] == choosing.OWN
            title = card.title + ("" if own else f" · {titles[memories[n]]}")
            st.html(
                f"<div><b>{escape(title)}</b>"
                f'<div class="quiet">{escape(card.name)}</div><div class="answer small">'
                f"{differences(one.output, explanations[0].output)}{sure}</div>"
                f'<div class="quiet">{escape(card.idea)}</div></div>'
            )
            with st.container():
                bars = figures[n].update_layout(showlegend=False, yaxis_title=None)
                show.figure(bars, f"bars-{n}")
                if not collection.task.writes and len(one.hidden) and one.retrieved_share:
                    st.html(share_bar(one))
                scores = show.titled(card.scores, brief=True).items()
                brief = (f"{title} {value:.3f}" for title, value in scores)
                where = "Cross-validated" if card.data.cross_validated else "Test split"
                if scores:
                    show.quiet(
                        f"{where}{'' if own else ', with its own memory'}: {', '.join(brief)}"
                    )
