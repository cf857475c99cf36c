"""Results and Compare, used as a visitor would."""

import re
from itertools import permutations

import retaug


def test_results_need_no_dataset(visit, bare):
    tab = visit(f"{bare}/results").sees("Published, one run").click("Two models")
    tab.sees(retaug.compare("flickr8k/baseline", "flickr8k/icr-weighted").summary)
    assert "→ (the neighbor's" in tab.choose("Second", "copy").texts(".quiet")[0]
    tab.choose("Dataset", "IMDB").sees("What the second model fixed")
    assert len({line.partition(": ")[2] for line in tab.texts(".quiet")[:6]}) == 2  # both ways
    tab.click("Controls").sees("rank correlation")
    tab.click("Training").sees("Validation Accuracy")


def test_compare_warns_and_keeps_its_words_apart(visit, bare):
    models = "imdb/baseline,imdb/sar-avg,imdb/sar-raw,imdb/best"
    tab = visit(f"{bare}/compare?dataset=imdb&sample=mixed&models={models}")
    boxes = [word.bounding_box() for word in tab.page.locator(".annotation-text").all()]
    assert len(boxes) > 8 and not any(
        abs(a["y"] - b["y"]) < 10 and a["x"] <= b["x"] < a["x"] + a["width"]
        for a, b in permutations(boxes, 2)
    )
    tab.upload("far.txt", b"SELECT id FROM kernel_modules WHERE voltage > 3 ORDER BY checksum")
    tab.sees("far from everything in the memory")


def test_a_changed_answer_opens_in_compare(visit, stocked):
    tab = visit(f"{stocked}/results?view=pair")
    change = tab.page.get_by_text(re.compile(r"^Example [\d,]+:")).first.inner_text()
    tab.click("Open in Compare").sees("Variants")
    assert tab.texts(".answer") == change.partition(": ")[2].split(" → ")
