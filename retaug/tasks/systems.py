"""The captioners that ARNet's tables compare with, oldest first. Each is a row of variants."""

from retaug.networks.settings import Network
from retaug.tasks.variants import Variant

SYSTEMS = {
    "nic": Variant(
        "Show and Tell",
        Network("nic"),
        idea="The LSTM sees the photo once, as if it were the sentence's first word (Vinyals and "
        "others, 2015).",
    ),
    "m-rnn": Variant(
        "m-RNN",
        Network("m_rnn"),
        idea="A plain recurrent network reads the words alone, and the photo joins it just before "
        "each word is chosen (Mao and others, 2015).",
    ),
    "soft-attention": Variant(
        "Soft Attention",
        Network("soft_attention"),
        idea="Each word reads a weighted mean of the photo's regions, through a gate that says how "
        "much the photo matters now (Xu and others, 2015).",
    ),
    "hard-attention": Variant(
        "Hard Attention",
        Network("hard_attention"),
        idea="Each word sees one region only, which the model learned to pick by trial and error "
        "(Xu and others, 2015).",
    ),
    "semantic-attention": Variant(
        "Semantic Attention",
        Network("semantic_attention"),
        idea="A detector names ten attributes, which are words that suit the photo, and each word "
        "attends over those (You and others, 2016).",
    ),
    "reviewnet": Variant(
        "ReviewNet",
        Network("reviewnet"),
        idea="It goes over its input eight times before it writes, and each word attends over "
        "those eight reviews (Yang and others, 2016).",
    ),
    "lstm-a5": Variant(
        "LSTM-A5",
        Network("lstm_a5"),
        idea="A detector says how likely each common word is for the photo, and the LSTM reads "
        "these attributes with every word (Yao and others, 2017).",
    ),
}
