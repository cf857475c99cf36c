from retaug.evaluation.behavior import behavior_of
from retaug.store.cards import find_card


def test_results_shows_every_review_models_behavior_and_opens_a_failed_case(app):
    tab = app("results?dataset=imdb&view=behavior&model=baseline&test=Negation")
    found, rows = behavior_of(find_card("imdb/baseline")), tab.table()
    assert len(rows) == 10 and {"Model": "baseline", **found.passed} in rows
    case, answer = found.failures("Negation")[0]
    tab.sees(f"Answered {answer}, but it is {case.label}").click("Open on Reviews")
    assert (tab.page, tab.test.text_area[0].value) == ("reviews", case.text)
    assert "baseline" in tab.address
    assert "Behavioral" not in app("results?dataset=pmnist&view=behavior").text


def test_a_german_review_gets_a_reason_in_place_of_a_label(app):
    tab = app("reviews")
    tab.test.text_area[0].set_value("Die Handlung ist langweilig, die Musik ist schlecht.")
    (answer,) = tab.run().view["answers"]
    assert "words are unknown" in answer["refusal"] and not answer["words"]
