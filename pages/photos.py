from retaug.analysis.results import load_results
from retaug.ui import (
    address,
    answers,
    captions,
    controls,
    inputs,
    navigation,
    pickers,
    session,
    show,
    swap,
)

navigation.enter(
    "Photos", "The model writes a caption from the photo and from a neighbor's caption."
)
with show.problems():
    card, k = pickers.model_and_k("caption")
    source = inputs.pick(card.data).source
    model = session.model(card)
    beam = address.integer("beam", 1, 5, 1)
    before = model.explain(session.encoded(card.data, source), k=k, beam=beam)
    changes = swap.requested(model, before)
    if prefix := address.get("prefix").strip():
        changes["prefix"] = prefix
    result = swap.attempt(
        before, lambda: model.explain(before, k=k, beam=beam, **changes), bool(changes)
    )
    after = result.after
    answers.warnings(model, after)
    captions.answer(after)
    swap.neighbors(model, result)
    captions.bars_and_effects(model, after)
    captions.steering(model, result)
    with show.problems():
        controls.over_the_test_split(load_results(card))
    answers.take_away(model, after)
