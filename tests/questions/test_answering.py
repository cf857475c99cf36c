"""The language models that answer: tiny ones against plain passes, and scripted ones."""

from types import SimpleNamespace

import pytest
import torch

from retaug import Example, RetaugError
from retaug.pretrained.transformer import Pretrained, Steps
from retaug.questions import answering
from retaug.questions.answering import QuestionAnswerer
from retaug.questions.signs import Spelling
from tests.pretrained import tiny

EXAMPLES = [Example("Ducks </s>.", ""), Example("The inn has beds.", "")]


@pytest.mark.parametrize("family", ["t5", "llama", *tiny.SEEING])
@torch.no_grad()
def test_a_transformer_scores_as_a_plain_pass(tmp_path, monkeypatch, family):
    monkeypatch.setattr(answering, "_AT_ONCE", 4)
    reader = QuestionAnswerer(Pretrained(tiny.saved(tmp_path, family)))
    network = reader.pretrained.model
    prompt = reader.filled("Who?", EXAMPLES)
    answer = reader.answer("Who?", EXAMPLES, ["an", "inn"])
    tokens = reader.tokenizer.encode("an inn" if family == "t5" else " an inn")
    if family == "t5":
        logits = network(torch.tensor([prompt.tokens]), labels=torch.tensor([tokens])).logits[0]
    else:
        logits = network(torch.tensor([prompt.tokens + tokens[:-1]])).logits[0, -len(tokens) :]
    expected = logits.log_softmax(-1)[range(len(tokens)), tokens]
    by_word = torch.stack([expected[:-4].sum(), expected[-4:].sum()])
    assert answer.probabilities.log() == pytest.approx(by_word, 1e-3)
    assert answer.attention.shape[1:] == (2, 3)
    assert reader.tokenizer.eos_token_id not in prompt.tokens


@pytest.mark.parametrize("family", ["t5", "llama"])
def test_it_writes_and_refuses_more_than_it_can_read(tmp_path, monkeypatch, family):
    monkeypatch.setattr(answering, "MOST_THOUGHT", 8)
    reader = QuestionAnswerer(Pretrained(tiny.saved(tmp_path, family)))
    assert reader.answer("Who?", EXAMPLES, None).words
    with pytest.raises(RetaugError, match="tokens at most"):
        reader.answer("Who?", [Example("ducks " * 700, "")], None)


@pytest.mark.parametrize(
    ("chats", "script", "expected"),
    [
        (False, " Ada Finch\n\nQuestion: Why?", "Ada Finch"),
        (False, " Here is the answer:\n\nAda Finch\nQuestion: Why?", "Ada Finch"),
        (True, "<think>\n" + "Let me see. " * 40 + "\n</think>\n\nAda Finch.", "Ada Finch."),
        (True, "Sure!\nThe keepers were:\n\n1. Ada\n2. Tom", "1. Ada\n2. Tom"),
        (True, "I don't know.", "I don't know."),
    ],
)
def test_a_thought_or_a_lead_in_is_not_taken_for_the_answer(tmp_path, chats, script, expected):
    reader = QuestionAnswerer(Pretrained(tiny.saved(tmp_path)))
    prompt = reader.filled("Who?", EXAMPLES)
    tokens = iter([*reader.tokenizer.encode(script), reader.tokenizer.eos_token_id])
    run = SimpleNamespace(model=reader.pretrained.model)
    run.feed = lambda fed: Steps(torch.eye(258)[[next(tokens)]], None)
    reader.chats = chats
    reader._run = lambda prompt, room: (run, 0)
    assert reader._write(prompt) == expected


@pytest.mark.parametrize(
    ("passage", "written", "expected"),
    [
        ("Keep it at \N{MINUS SIGN}70 C.", "-70 C", "\N{MINUS SIGN}70 C"),
        ("Keep it at \N{MINUS SIGN}70 C.", "70 C", "\N{MINUS SIGN}70 C"),
        ("Lead must be <5 ppb.", "less than 5 ppb", "<5 ppb"),
        ("Lead must be < 5 ppb.", "5 ppb", "< 5 ppb"),
        ("Take 5 µg a day.", "5 microg", "5 µg"),
        ("It is run by José Muñoz.", "Jose Munoz", "José Muñoz"),
        ("Take 3-5 days.", "5 days", "5 days"),
        ("It is <5 ppb here, and 5 ppb there.", "5 ppb", "5 ppb"),
    ],
)
def test_what_a_reader_has_no_token_for_comes_back_in_its_answer(passage, written, expected):
    spelling = Spelling(lambda text: text.encode("ascii", "ignore").decode().replace("<", ""))
    assert spelling.readable(passage).isascii() and "<" not in spelling.readable(passage)
    assert spelling.restored(written, [passage]) == expected
