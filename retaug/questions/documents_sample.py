"""A few model-written documents about an island that does not exist, and questions on them."""

from retaug.questions.logs import Logged
from retaug.questions.passages import passage

PASSAGES = [
    passage(
        "The lighthouse on Skerrow Island was first lit in 1874. It stands 38 metres tall, on the "
        "northern cliff. Its first keeper was Ada Penrose, who stayed for thirty years.",
        "lighthouse.md, line 1",
    ),
    passage(
        "A storm cracked the lens of the lighthouse in 1931, and a new one came the next spring. "
        "The lamp has run on electricity since 1958. The last keeper left in 1989.",
        "lighthouse.md, line 3",
    ),
    passage(
        "The ferry to Skerrow leaves Port Elwin at nine each morning, and the crossing takes fifty "
        "minutes. A return ticket costs 14 pounds. Dogs travel free.",
        "ferry.md, line 1",
    ),
    passage(
        "About 6,000 puffins nest on Skerrow between April and August. Grey seals come ashore in "
        "the autumn. The western path is closed while their pups are young.",
        "wildlife.md, line 1",
    ),
    passage(
        "Monks settled on Skerrow in the twelfth century. The navy kept a radio station there "
        "during the Second World War, which ended in 1945. Today the island has 112 inhabitants.",
        "history.md, line 1",
    ),
]
QUESTIONS = (
    "Who was the first keeper of the lighthouse?",
    "When did the Second World War end?",
    "Who wrote Hamlet?",
)
ELSEWHERE = Logged(
    "",
    "When was the lighthouse first lit, and by whom?",
    tuple(one.input for one in PASSAGES[:3]),
    "It was first lit in 1874 by Thomas Blake.",
)
