"""The earlier systems, each in its own terms."""

import retaug
from retaug.data.sets import samples
from retaug.tasks.systems import SYSTEMS

PHOTO = samples.sample("photographer")


def test_the_ready_made_sets(visit, bare):
    explanation = retaug.load("flickr8k/hard-attention").explain(PHOTO)
    assert ((explanation.regions > 0).sum((1, 2)) == 1).all()
    tab = visit(f"{bare}/compare").click("From NIC to retrieval").sees("Vinyals")
    names = [f"flickr8k/{name}" for name in (*SYSTEMS, "icr-weighted")]
    assert tab.texts(".answer") == [retaug.load(name).explain(explanation).output for name in names]
    tab.open(f"{bare}/results").sees("The published order by BLEU-4")
    tab.open(f"{bare}/hidden_states?left=flickr8k/m-rnn&right=flickr8k/lstm-a5")
    assert not tab.sees("Without the mistake").texts("[role=alert]")
