"""One answer to a question, in the live view."""

import streamlit as st

from retaug import Explanation, Model
from retaug.common.files import digest
from retaug.questions.logs import Logged
from retaug.questions.verdicts import Verdict
from retaug.ui import changes, live, query_params, session, show


def draw(model: Model, asked: Logged, from_memory: bool = False) -> Explanation:
    about = digest(repr(asked))
    if st.session_state.setdefault("answer-about", about) != about:  # its passages are others
        query_params.put(*query_params.PER_ANSWER)
    st.session_state["answer-about"] = about
    given = {} if from_memory else {"passages": asked.passages, "answer": asked.answer}
    with st.spinner("Reading the passages"):
        outcome = changes.applied(model, session.encoded(model.card.data, asked.question), **given)
    for refusal in outcome.refusals:
        show.problem(refusal)
    if asked.answer is not None:
        show.quiet(Verdict.caveat(model.name))
    explanation, place, sentences = outcome.after, st.container(), {}
    hint = "Then open a passage's card: each sentence is tinted by what the word loses without it."
    if st.toggle("Measure the sentences of the passages that it used", help=hint):
        with show.problems(), st.spinner("Leaving out each sentence"):
            sentences = {
                one.id: model.sentence_effects(explanation, one.id)
                for one in model.verdict(explanation).passages
                if one.used
            }
            if not sentences:
                show.quiet("This answer rests on no passage.")
    with place:
        live.view(model, explanation, outcome.before, sentences=sentences)
    return explanation
