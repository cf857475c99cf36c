from retaug.studies.results import load_results
from retaug.tasks import REVIEWS
from retaug.ui import inputs, navigation, pickers, session, show
from retaug.ui.explain import answers, controls, reviews, swap

navigation.enter(
    "Reviews", "The model labels a text from its words and from its neighbors' labels."
)
with show.problems():
    card, k = pickers.model_and_k(REVIEWS)
    source = inputs.pick(card.data).source
    model = session.model(card)
    before = model.explain(session.encoded(card.data, source), k=k)
    changes, struck = swap.requested(model, before), reviews.struck_text(before)
    result = swap.attempt(
        before,
        lambda: model.explain(session.encoded(card.data, struck or source), k=k, **changes),
        bool(changes or struck),
    )
    after = result.after
    answers.warnings(model, after)
    reviews.answer(after)
    swap.neighbors(model, result)
    reviews.bars_and_effects(model, after)
    answers.among_neighbors(after)
    reviews.steering(model, result)
    reviews.attribution(model, after)
    with show.problems():
        controls.over_the_test_split(load_results(card))
    answers.take_away(model, after)
