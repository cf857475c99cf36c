"""The earlier systems, each in its own terms."""

import retaug
from retaug.data.sets import samples
from retaug.tasks.systems import SYSTEMS

PHOTO = samples.sample("photographer")


def test_an_attribute_is_struck_and_added(visit, bare):
    model = retaug.load("flickr8k/semantic-attention")
    explanation = model.explain(PHOTO)
    tab = visit(f"{bare}/photos?sample=photographer&model={model.name}")
    tab.sees("Attention on the attributes").choose("Strike", "camera").choose("Add", "snowboarder")
    added = model.explain(explanation, attributes={"snowboarder": 1})
    after = model.explain(explanation, attributes={"camera": 0, "snowboarder": 1})
    assert tab.answer == after.output not in (added.output, explanation.output)
    assert "camera" in explanation.attributes.keys() - after.attributes.keys()
    assert tab.click("Undo my changes").answer == explanation.output


def test_gates_reviews_and_the_ready_made_sets(visit, bare):
    explanation = retaug.load("flickr8k/hard-attention").explain(PHOTO)
    assert ((explanation.regions > 0).sum((1, 2)) == 1).all()
    tab = visit(f"{bare}/photos?sample=photographer&model={explanation.model}&word=0")
    assert f"Gate on the photo {explanation.attention['gate'][0]:.0%}" in tab.texts(".legend")[0]
    tab.open(f"{bare}/photos?model=flickr8k/reviewnet")
    assert tab.page.locator(".reviews img").count() == 8
    assert len(tab.open(f"{bare}/code?model=habeas/reviewnet").texts(".reviews > div")) == 8
    tab.open(f"{bare}/compare").click("From NIC to retrieval").sees("Vinyals").sees("with a gate")
    names = [f"flickr8k/{name}" for name in (*SYSTEMS, "icr-weighted")]
    assert tab.texts(".answer") == [retaug.load(name).explain(explanation).output for name in names]
    tab.open(f"{bare}/results").sees("The published order by BLEU-4")
    tab.open(f"{bare}/hidden_states?left=flickr8k/m-rnn&right=flickr8k/lstm-a5")
    assert not tab.sees("Without the mistake").texts("[role=alert]")
