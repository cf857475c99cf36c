"""What a user types, uploads and chooses is still there after a reload, a page or another tab."""

from retaug.data.sets import samples

GOOD, BAD = b"A wonderful, moving film.", b"A dull and awful mess."


def test_an_upload_in_a_second_tab_leaves_the_first_tabs_alone(app):
    first = app("edit_memory?dataset=imdb").upload("good.txt", GOOD)
    second = first.new_tab("edit_memory?dataset=imdb")
    assert second.widget("Your text").value == GOOD.decode()
    second.upload("bad.txt", BAD)
    assert first.run().widget("Your text").value == GOOD.decode()
    for tab, text in ((second, BAD), (first, GOOD)):
        assert tab.reload().widget("Your text").value == text.decode()
    assert app(first.address).widget("Your text").value in samples.REVIEWS.values()


def test_a_model_chosen_on_one_page_is_the_model_on_the_next(app):
    tab = app("reviews")
    usual, other = tab.widget("Model").value, tab.new_tab("reviews")
    tab.choose("Model", "imdb/sar-raw:").go("your_data?view=score")
    assert tab.widget("Model").value == tab.query["model"] == "imdb/sar-raw"
    assert tab.new_tab("reviews").widget("Model").value == "imdb/sar-raw"
    assert other.run().widget("Model").value == usual != "imdb/sar-raw"
    assert tab.new_tab("reviews?swap=none").widget("Model").value == usual  # as the link was made


def test_a_chosen_memory_stays_on_after_leaving_the_page(app):
    tab = app("photos?sample=cat").choose("Memory", "COCO alone")
    neighbors = tab.view["cards"]
    assert tab.go("your_data").go("photos?sample=cat").view["cards"] == neighbors
    assert tab.query["memory"] == "coco"
    tab.choose("Memory", "Its own").go("your_data").go("photos").sees("Memory: its own")
