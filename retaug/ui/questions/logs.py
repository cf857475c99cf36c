"""A verdict on a whole log of answers."""

import streamlit as st

from retaug import Model, RetaugError
from retaug.common.errors import EncoderError
from retaug.data.formats.grids import Skipped
from retaug.questions.logs import read_log
from retaug.questions.verdicts import Verdict, least_supported_first, summary
from retaug.ui import show, uploads
from retaug.ui.questions import answers

_COLUMNS = (
    "A table or JSON Lines with the columns user_input and retrieved_contexts, and if you have "
    "them, response and reference. The names question, contexts and answer work too."
)


def draw(model: Model) -> None:
    show.quiet(_COLUMNS)
    if not (source := uploads.source("A log", "log")):
        return
    with st.expander("How to read it"):
        options = uploads.options(source, source.path, ())
    log = read_log(source.path, options)
    done: dict[object, Verdict] = source.work.setdefault(("verdicts", model.name), {})
    left, refused = [row for row in log.rows if row not in done], list[Skipped]()
    if left and st.button(f"Judge {len(left):,} more" if done else "Judge them"):
        bar = st.progress(0)
        for n, row in enumerate(left):  # a click stops this, and what is done stays
            bar.progress(n / len(left), f"Answer {n + 1:,} of {len(left):,}")
            try:
                done[row] = model.judge(row)
            except EncoderError:
                raise
            except RetaugError as error:
                refused.append(Skipped(row.where, str(error)))
        bar.empty()
        source.work["refused", model.name] = refused
        st.rerun()
    refused = source.work.get(("refused", model.name), [])
    uploads.skipped([*log.skipped, *refused], [])
    rows = sorted(
        (row for row in log.rows if row in done), key=lambda row: least_supported_first(done[row])
    )
    if not rows:
        return
    found = summary([done[row] for row in rows])
    show.notice(found.text)
    ranks, listed = st.columns([1, 3], gap="medium")
    with ranks:
        show.section("Use by rank", "How often the passage of each rank is used.")
        used = [{"Rank": n, "Used": a, "Of": b} for n, a, b in found.ranks]
        show.table(used, "ranks")
    with listed:
        show.section(
            "The least supported first",
            "Support is what the passages add to the log-probability of the weakest word.",
        )
        show.table([done[row].row for row in rows], "verdicts")
    titles = {row.where: f"{row.where}: {row.question}" for row in rows}
    where = st.selectbox("Open an answer", list(titles), format_func=titles.__getitem__)
    answers.draw(model, next(row for row in rows if row.where == where))
