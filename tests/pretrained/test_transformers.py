"""The transformer readers against plain passes: tiny models, and each real default once."""

import numpy as np
import pytest
import torch

import retaug
from retaug import Example, RetaugError
from retaug.common import hub
from retaug.common.progress import streaming
from retaug.data.formats.photos import read_photo
from retaug.data.sets import samples
from retaug.pretrained.models import pretrained_reader
from tests.made_up import topic_rows, write_table
from tests.pretrained import tiny

EXAMPLES = [Example("Dull </s> and long.", "bad"), Example("A joy.", "very good")]
FAMILIES = {
    "llama": {},
    "gemma2": {},  # these two have no sdpa
    "gpt_oss": {"num_local_experts": 2, "num_experts_per_tok": 1, "sliding_window": 512},
    "mistral": {"sliding_window": 64},  # shorter than the prompt
    "lfm2": {"layer_types": ["conv", "full_attention"]},  # its cache cannot be cropped
}


def plain_pass(reader, tokens, label):
    """The label's log-likelihood, the next token's probabilities, and the attention before it."""
    own, start = reader.tokenizer.encode(f" {label}"), len(tokens) - 1
    out = reader.pretrained.model(torch.tensor([tokens + own]), output_attentions=True)
    table = out.logits[0, start:].log_softmax(-1)
    row = out.attentions[-1][0, :, start, : start + 1].mean(0)
    return table[range(len(own)), own].sum(), table[-1].exp(), row


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_labels_and_attention_are_those_of_a_plain_pass(tmp_path, family):
    reader = pretrained_reader(tiny.saved(tmp_path, family, **FAMILIES[family]))
    labels = ["bad", "odd", "mad"]
    reader.answer("What was read before.", EXAMPLES[:1], labels)
    found, prompt = (f("I loved it.", EXAMPLES, labels) for f in (reader.answer, reader.filled))
    own = [token for token, owner in zip(*prompt, strict=True) if owner == 2]
    assert reader.tokenizer.decode(own) == "Text: A joy.\nLabel: very good"
    assert not set(prompt.tokens) & set(reader.tokenizer.all_special_ids)

    likelihoods, _, rows = zip(*(plain_pass(reader, prompt.tokens, x) for x in labels), strict=True)
    expected = torch.stack(likelihoods).log_softmax(0)
    assert found.probabilities.log() == pytest.approx(expected, abs=1e-3)
    expected = [float(rows[0][prompt.owners == owner].sum()) for owner in range(3)]
    assert found.attention[-1, 0].tolist() == pytest.approx(expected, abs=1e-4)
    assert float(found.sink[-1, 0]) == pytest.approx(float(rows[0][0]), abs=1e-4)


def test_a_prompt_that_outgrows_the_model_is_refused(tmp_path):
    reader = pretrained_reader(tiny.saved(tmp_path, max_position_embeddings=64))
    assert len(reader.answer("Hi.", [], ["a", "b"]).probabilities) == 2
    with pytest.raises(RetaugError, match="reads 64 tokens at most"):
        reader.answer("Hi.", EXAMPLES, ["a", "b"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.saved(tmp_path_factory.mktemp("llama"))


def test_the_words_that_it_never_read_are_marked(folder):
    explanation = retaug.load(f"hf:{folder}").explain(" ".join(["ok"] * 120), read=0)
    assert [n for n, token in enumerate(explanation.tokens) if token.unread] == [*range(30, 50)]


def test_contexts_that_begin_alike_share_their_work(folder):
    model, read = retaug.wrap(reader := pretrained_reader(folder), "imdb/sar-avg"), []
    explanation = model.explain("It was a film.", read=3)
    whole = len(reader.filled(explanation.input, explanation.context.targets, model.labels).tokens)
    reader.pretrained.model.model.norm.register_forward_hook(
        lambda _, given, out: read.append(out.shape[1])
    )
    explanation.under([explanation.context.keeping([0, 1])])
    assert sum(read) < whole / 5


def test_its_prompt_and_layer_can_be_chosen_and_it_takes_a_users_labels(folder, tmp_path):
    model = retaug.load(f"hf:{folder}")
    explanation = model.explain("It was a film.", read=1)
    for option in ({"layer": 0}, {"prompt": "{examples}\n\n{input}?"}):
        other = model.explain(explanation, read=1, **option)
        assert other.retrieved_share != pytest.approx(explanation.retrieved_share)
    with pytest.raises(RetaugError, match="holds {examples} and {input}"):  # noqa: RUF043
        model.explain(explanation, prompt="Well?")
    rows = topic_rows()
    found = retaug.experiment(model, write_table(tmp_path / "t.csv", rows), limit=4, neighbors=[])
    assert len(found.cases) == 4 and not {case.output for case in found.cases} & {*model.labels}
    assert np.isfinite(found.share_against_effect["mean_share"])


@torch.no_grad()
def test_smollm_follows_its_examples_also_to_a_label_that_begins_with_another():
    reader, labels = pretrained_reader(hub.CLASSIFIER), ["billing", "billing error"]
    for n, label in enumerate(labels):
        examples = [Example("I paid twice.", label), Example("Charged again.", label)]
        assert reader.answer("I was charged twice.", examples, labels).probabilities[n] > 0.6

    labels = ["positive", "negative"]  # these get no end mark
    tokens = reader.filled("I loved it.", [], labels).tokens
    expected = torch.stack([plain_pass(reader, tokens, label)[0] for label in labels]).softmax(0)
    assert reader.answer("I loved it.", [], labels).probabilities == pytest.approx(expected, 1e-3)


@torch.no_grad()
def test_smolvlms_caption_and_probabilities_are_those_of_a_plain_pass():
    reader, photo = pretrained_reader(hub.CAPTIONER), read_photo(samples.photo_path("coffee"))
    examples, streamed = [Example("", "a mug of tea <image>"), Example("", "a cup")], []
    with streaming(streamed.append):
        found = reader.answer(photo, examples, None)
    assert streamed[-1] == " ".join(found.words) and {"cup", "coffee", "mug"} & {*found.words}
    assert found.regions.sum((2, 3)) == pytest.approx(found.attention[..., 0], abs=1e-4)

    text = reader.chat(True).replace("{examples}", "a mug of tea < image>\na cup")
    given = reader.processor(text=f"{text} {streamed[-1]}", images=[photo], return_tensors="pt")
    assert given["pixel_values"].shape == (1, 1, 3, 512, 512)
    model, count = reader.pretrained.model, len(streamed)
    model.set_attn_implementation("sdpa")
    best = model(**given, logits_to_keep=count + 1).logits[0, :-1].softmax(-1).max(-1)
    assert best.indices.tolist() == given["input_ids"][0, -count:].tolist()
    assert float(found.probabilities.prod()) == pytest.approx(float(best.values.prod()), rel=1e-3)

    model.get_image_features = None  # so nothing encodes the photo again
    forced = reader.answer(photo, examples, found.words)
    assert forced.probabilities == pytest.approx(found.probabilities, rel=1e-3)
