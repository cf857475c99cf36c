"""What counts as a claim, and its judgement: by words alone, and once with the default reader."""

import pytest

import retaug
from retaug.questions.claims import BENEFIT_OF_DOUBT, NEW_WORDS, judged_sentences, status_of
from retaug.questions.sentences import sentence_spans, sentences_of

MILL = "The mill at Orrin was built in 1850 by Ada Finch. It grinds barley and oats."
RULES = "No dogs are allowed. Keep the vaccine at \N{MINUS SIGN}70 degrees. It is for ages ≥65."


def judged(answer, odds=0.0, question="What is known?"):
    """By a reader that gives every question the same `odds`."""
    return judged_sentences(question, [MILL, RULES], answer, lambda *_: odds, lambda: False)


@pytest.mark.parametrize(
    "form",
    [
        "{} [1].",
        "{}.[1][2]",
        "{} [doc3].",
        "{} (2).",
        "{}<sup>1</sup> [chunk-7a3f].",
        "{} [^1].\n\n[^1]: The guide, 2019",
        "According to page 4 of the manual, {}.",
        "Based on the knowledge base, {}, according to its guide.",
        "Thought: It may be Paris.\nFinal Answer: {}.",
        "<|channel>thought\nParis?<channel|>{}.",
        "{} 【4:0†source】.",
        "{} (Source: guide.pdf, page 4).",
        "{} (Passages 1 and 2).",
        "{} [guide](https://example.com/guide).",
        "{}.\n\nSources:\n- guide.pdf\n- notes.md",
        "{}. Source: guide.pdf",
        "Based on the provided context: {}.",
        "According to the documents, {}.",
        "According to guide.pdf, {}.",
        "The passage states that {}.",
        "In other words, please note that {}.",
        "Sure! Here is what I found:\n\n- **{}**.\n\nI hope this helps! Anything else?",
        "Passage\N{NARROW NO-BREAK SPACE}2: {}.",
        "## Answer\n\n1. {}",
        "**Answer:** {}",
        "<think>The user wants Paris.\nLet me look.</think>\n\n<answer>{}.</answer>",
        "Perhaps Paris.\n</think>\n{}.",
    ],
)
def test_what_frames_a_claim_is_no_part_of_it(form):
    sentences = sentences_of(form.format("It grinds barley"))
    assert [s.claim for s in sentences if s.kind != "no claim"] == ["It grinds barley"]


def test_the_numbers_of_a_passages_headings_end_no_sentence():
    first = "2. Mills > 2.1. Orrin:\nIt has 2."
    assert sentence_spans(f"{first} It is old.")[0] == (0, len(first))
    assert len(sentence_spans(f"{first} It is old.")) == 2


def test_a_sentence_that_opens_with_a_lead_in_is_judged_apart_from_the_one_before():
    sentences = sentences_of("It is old. According to passage 1, it grinds barley.")
    assert [sentence.claim for sentence in sentences] == ["It is old", "it grinds barley"]


@pytest.mark.parametrize(
    "answer",
    [
        "I don't know.",
        "I'm sorry, but the documents do not say who built it.",
        "I couldn't find that in the provided context.",
        "Unfortunately, there is no information about its builder.",
        "That isn't mentioned in the passages. Please let me know if I can help otherwise.",
        "I am unable to answer this question.",
        "I don't have enough information to say.",
        "The passages do not explain:\n- its price\n- its owner",
        "Unknown",
        "I can't answer that. Please contact the front desk, or try another question.",
        "Sorry, I have no information on that. You may want to check the official website.",
    ],
)
def test_an_answer_that_declines_is_counted_apart(answer):
    assert status_of(judged(answer)) == "declined"


@pytest.mark.parametrize(
    "answer",
    [
        "I don't know, but it was probably built by Tom Blake.",
        "The passages do not say. It was built by Tom Blake.",
        "**Tom Blake**",
        "We do not provide refunds.",
        "It was built in 1902 for these reasons:",
        "It is for ages ≤65.",
        "Keep the vaccine at 70 degrees.",
    ],
)
def test_what_was_made_up_is_found_wherever_it_stands(answer):
    assert status_of(judged(answer)) == "unsupported"


def test_only_the_words_of_an_unsupported_sentence_that_the_passages_lack_are_marked():
    answer = "The mill quietly grinds oats [2]. It was built by Tom Blake."
    first, second = judged(answer)
    assert first.support == pytest.approx(BENEFIT_OF_DOUBT - NEW_WORDS / 5)
    assert first.words == [0, 1, 2, 3, 4] and not first.lacking
    assert [answer.split()[place] for place in second.lacking] == ["Tom", "Blake."]
    assert (second.rank, second.nearest) == (1, "The mill at Orrin was built in 1850 by Ada Finch.")


def test_a_short_answer_is_unsupported_if_the_passages_lack_what_the_question_names():
    assert status_of(judged("1850", 5, "When was the mill at Orrin built?")) == "supported"
    assert status_of(judged("1850", 5, "When was the mill at Corve built?")) == "unsupported"


def test_a_refusal_may_name_the_document_but_what_it_does_not_cover_is_a_claim():
    refusal = "I'm sorry, but the handbook doesn't say anything about cats. Please ask your lead."
    assert status_of(judged(refusal)) == "declined"
    assert status_of(judged("The policy does not cover floods.")) == "unsupported"


def test_small_words_decide_between_two_sentences_that_are_as_near():
    passages = ["The last keeper left.", "Its first keeper was Ada Penrose, from Orrin."]
    answer = "Its first keeper was Tom."
    (sentence,) = judged_sentences("Who?", passages, answer, lambda *_: 0, lambda: False)
    assert sentence.rank == 2


def test_text_that_stands_in_a_passage_is_supported_whatever_the_reader_says_but_not_its_denial():
    assert status_of(judged("It grinds barley and oats.", odds=-9)) == "supported"
    assert status_of(judged("No dogs are allowed.", odds=-9)) == "supported"
    assert status_of(judged("It is for ages ≥6\N{FULLWIDTH DIGIT FIVE}.", odds=-9)) == "supported"
    assert status_of(judged("Dogs are allowed.", odds=-3)) == "unsupported"


def test_the_default_reader_sees_denials_and_loses_no_sign():
    model = retaug.answerer()

    def status(question, passage, answer):
        return status_of(model.explain(question, passages=[passage], answer=answer).sentences)

    dogs = "May I bring a dog?", "Dogs are not allowed on the boat."
    assert status(*dogs, "Dogs are allowed on the boat.") == "unsupported"
    assert status(*dogs, "You cannot bring dogs on the boat.") == "supported"
    hours = "When is the mill open?", "The mill is open every day except Sunday."
    assert status(*hours, "The mill is open on Sunday.") == "unsupported"
    cold = model.explain("At what temperature is the vaccine kept?", passages=[RULES])
    assert cold.output.startswith("\N{MINUS SIGN}70") and status_of(cold.sentences) == "supported"
