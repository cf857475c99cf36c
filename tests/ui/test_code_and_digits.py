"""The Code and Digits pages, and the code models on the others."""

import re

import retaug
from retaug.data.sets import handwriting


def test_code_models_are_on_the_other_pages(visit, stocked):
    tab = visit(f"{stocked}/results?dataset=habeas&view=pair").sees("Where the difference lies")
    assert tab.page.get_by_text("Open in Compare").count() > 0
    tab.open(f"{stocked}/compare?dataset=habeas&sample=test+split&number=3")
    assert len(tab.sees("Reference comment: ").texts(".answer")) >= 3
    tab.open(f"{stocked}/hidden_states?dataset=habeas").sees("Where each comment ends")


def test_scrubbing_shows_each_variants_belief_at_that_step(visit, bare):
    names = ("baseline", "zoneout", "arnet", "dropout")
    models = [retaug.load(f"pmnist/{name}") for name in names]

    def believed(digit, step):
        rows = (model.explain(handwriting.drawn(digit)).beliefs[step - 1] for model in models)
        return sorted(f"{row.argmax()}, {row.max():.1%}" for row in rows)

    tab = visit(f"{bare}/digits?sample=5&step=100")
    assert sorted(tab.texts(".answer")) == believed("5", 100)
    tab.page.get_by_role("slider").press("End")
    assert sorted(tab.settled().texts(".answer")) == believed("5", 784)
    tab.upload("mine.png", handwriting.drawn("2"))
    assert sorted(tab.texts(".answer")) == believed("2", 784)


def test_a_digit_that_one_variant_fixed_opens_from_results(visit, stocked):
    tab = visit(f"{stocked}/results?dataset=pmnist&view=pair")
    change = (
        tab.page.get_by_text(re.compile(r"^Example [\d,]+:")).first.inner_text().partition(": ")[2]
    )
    answers = tab.click("Open in Digits").sees("How far the state moves").texts(".answer")
    assert " → ".join(answer[0] for answer in answers) == change
    tab.sees(f"True label: {change[-1]}")
