from retaug.retrieval.catalog import Content, matching


def test_search_takes_whole_words_and_ranks_them():
    examples = [
        Content("inside", text="He catches a bobcat."),
        Content("once", text="A cat, and a long story about other things. " + "More. " * 200),
        Content("twice", text="Cat meets cat."),
        Content("class", name="HTTPCatFilter"),
        Content("unspaced", text="我的猫很好"),
    ]
    assert matching(examples, " cat ") == ["twice", "class", "once"]
    assert matching(examples, "cat story") == ["once"]
    assert matching(examples, "httpcatfilter") == ["class"]
    assert matching(examples, "猫") == ["unspaced"]
    assert matching(examples, "Inside") == ["inside"] and not matching(examples, "c.t (")


def test_search_finds_a_keyword_that_the_models_sentence_leaves_out():
    described = Content("photo", description="a man in a field", keywords=("man", "kite"))
    assert matching([described], "kite field") == ["photo"]
