"""What only the default captioner has: its data, its things, evidence, and a user's names.

Importing this package enters it in the core's tables, and loads no network code.
"""

from retaug.common.specialties import SPECIALTIES
from retaug.data.sets.public import PUBLIC
from retaug.everyday import dataset, variants
from retaug.tasks import PHOTOS

PUBLIC[dataset.NAME] = dataset.PUBLIC_DATASET
PHOTOS.dataset_variants = {**PHOTOS.dataset_variants, dataset.NAME: variants.VARIANTS}
PHOTOS.recipes = {**PHOTOS.recipes, **variants.RECIPES}
SPECIALTIES[dataset.NAME] = {
    "DatasetCatalog": "retaug.everyday.dataset:EverydayCatalog",
    "Retriever": "retaug.everyday.retriever:EverydayRetriever",
    "untrained_reader": "retaug.everyday.reader:untrained_reader",
    "copyable_words": "retaug.everyday.memory:vocabulary_of",
    "training_memory": "retaug.everyday.memory:memory_of",
    "keyed_sentences": "retaug.everyday.memory:keyed_sentences",
    "describe": "retaug.everyday.memory:describe",
    "objective_for": "retaug.everyday.training:EverydayObjective",
}
