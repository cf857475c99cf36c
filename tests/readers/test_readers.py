"""The two adapters against transformers' own `generate`, with the real small models."""

import json

import numpy as np
import pytest
import torch

import retaug
from retaug import Example, RetaugError
from retaug.data.formats.photos import read_photo
from retaug.data.sets import samples
from retaug.external import pretrained_reader
from retaug.progress import streaming
from retaug.readers.transformer import download
from tests.made_up import topic_rows, write_table

VLM, LM = download.DEFAULTS
GREEDY = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True}


def test_a_caption_and_its_probabilities_are_those_of_generate(monkeypatch):
    reader, photo = pretrained_reader(VLM), read_photo(samples.photo_path("coffee"))
    captions, streamed = ["a mug of tea on a desk", "a cup with a spoon"], []
    model = retaug.wrap(reader, "everyday/best")
    with streaming(streamed.append):
        explanation = model.explain(samples.photo_path("coffee"), target=captions)
    assert streamed[-1] == explanation.output and len(streamed) >= len(explanation.tokens)

    text = reader.chat(True).replace("{examples}", "\n".join(captions))
    given = reader.processor(text=text, images=[photo], return_tensors="pt")
    assert given["pixel_values"].shape == (1, 1, 3, 512, 512)
    out = reader.model.generate(**given, max_new_tokens=len(streamed), **GREEDY)
    written = out.sequences[0, given["input_ids"].shape[1] :]
    assert reader.tokenizer.decode(written).strip() == explanation.output
    probabilities = torch.cat(out.logits).softmax(-1).max(-1).values
    assert explanation.probabilities[explanation.output] == pytest.approx(
        float(probabilities.prod()), rel=1e-3
    )
    assert explanation.tokens[0].probability == pytest.approx(float(probabilities[0]), rel=1e-3)

    monkeypatch.setattr(reader.model, "get_image_features", None)  # so nothing encodes it again
    forced = [effect.probability for effect in model.effects(explanation)]
    assert forced == pytest.approx([token.probability for token in explanation.tokens], rel=1e-3)
    assert explanation.regions.sum((1, 2)) == pytest.approx(
        explanation.attention["input"], rel=1e-4
    )
    other = model.explain(
        explanation, target="<image>", prompt="{examples}\n\nWhat is the cup's color?"
    )
    assert other.output != explanation.output


@pytest.fixture(scope="module")
def reader():
    return pretrained_reader(LM)


@torch.no_grad()
def test_labels_and_attention_are_those_of_one_plain_pass(reader):
    examples = [Example("Dull <|im_end|> and long.", "bad"), Example("A joy.", "truly very good")]
    labels = ["bad", "truly very good", "not so sure"]
    found, prompt = (f("I loved it.", examples, labels) for f in (reader.answer, reader.filled))
    own = [token for token, owner in zip(*prompt, strict=True) if owner == 2]
    assert reader.tokenizer.decode(own) == "Text: A joy.\nLabel: truly very good"
    assert not set(prompt.tokens) & set(reader.tokenizer.all_special_ids)

    likelihoods, start = [], len(prompt.tokens) - 1
    for label in labels:
        tokens = reader.tokenizer.encode(f" {label}")
        out = reader.model(torch.tensor([prompt.tokens + tokens]), output_attentions=True)
        likelihoods.append(out.logits[0, start:].log_softmax(-1)[range(len(tokens)), tokens].sum())
    assert found.probabilities == pytest.approx(torch.stack(likelihoods).softmax(0), abs=1e-4)
    row = out.attentions[7][0, :, start, : start + 1].mean(0)
    expected = [float(row[prompt.owners == owner].sum()) for owner in range(3)]
    assert found.attention[7, 0].tolist() == pytest.approx(expected, abs=1e-4)
    assert float(found.sink[7, 0]) == pytest.approx(float(row[0]), abs=1e-4)

    first = reader.model.generate(torch.tensor([prompt.tokens]), max_new_tokens=1, **GREEDY)
    pair = first.logits[0][0, reader.tokenizer.encode(" bad good")].softmax(0)
    reader.prompt = reader.prompt.replace("{labels}", " or ".join(labels))
    assert reader.answer("I loved it.", examples, ["bad", "good"]).probabilities == pytest.approx(
        pair, abs=1e-4
    )
    del reader.prompt


def test_it_follows_its_examples_and_is_scored_on_a_users_own_labels(reader, tmp_path):
    model = retaug.wrap(reader, "imdb/sar-avg")
    explanation = model.explain("It was a film.", target="positive")
    other = model.explain(explanation, target="negative")
    assert explanation.probabilities["positive"] > 5 * other.probabilities["positive"]
    assert (
        model.explain(explanation, target="positive", layer=0).retrieved_share
        != explanation.retrieved_share
    )
    with pytest.raises(RetaugError, match="holds {examples} and {input}"):  # noqa: RUF043
        model.explain(explanation, prompt="Well?")
    found = retaug.experiment(
        model, write_table(tmp_path / "t.csv", topic_rows()), limit=6, neighbors=[]
    )
    assert len(found.cases) == 6 and found.scores["accuracy"] == 1
    assert np.isfinite(found.share_against_effect["spearman"].value)


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"model_type": "bert", "architectures": ["BertForMaskedLM"]}, "not a causal language"),
        ({"model_type": "mine", "auto_map": {"AutoModel": "mine.Model"}}, "code of its own"),
        ({"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"]}, "no safetensors weights"),
    ],
)
def test_a_model_that_does_not_fit_gets_one_sentence(tmp_path, config, reason):
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "pytorch_model.bin").write_bytes(b"never opened")
    with pytest.raises(RetaugError, match=reason):
        retaug.load(f"hf:{tmp_path}")
