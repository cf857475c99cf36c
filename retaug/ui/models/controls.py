"""What a retrieval model owes to its neighbor over the whole test split."""

from collections.abc import Sequence

import streamlit as st

from retaug.evaluation.results import CONTROLS, Results
from retaug.plots.scores import share_effect_curves
from retaug.ui import show


def controls_table(results: Results) -> None:
    rows = [
        {
            "Neighbor": CONTROLS[name],
            **show.titled(scores, brief=True),
            "Changed": 100 * scores["changed"],
        }
        for name, scores in results.notes["controls"].items()
    ]
    changed = st.column_config.NumberColumn(
        format="%.1f%%", help="Answers that differ from those with the true neighbor"
    )
    show.table(rows, "controls", column_config={"Changed": changed})


def share_against_effect(models: Sequence[Results]) -> None:
    found = {
        r.name: r.notes["share_against_effect"] for r in models if "share_against_effect" in r.notes
    }
    if found:
        show.figure(share_effect_curves({n: f["tenths"] for n, f in found.items()}), "share-effect")
    for name, one in found.items():
        value, low, high = one["spearman"]
        show.quiet(
            f"{name}: mean share {one['mean_share']:.1%}, mean effect {one['mean_effect']:.1%}; "
            f"rank correlation {value:z.2f} ({low:z.2f} to {high:z.2f})."
        )
