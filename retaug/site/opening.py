"""The example on the app's Start page, stored so that it shows before any model is loaded.

After a change to the default captioner or to the view's data, store it anew:

    python -m retaug.site.opening
"""

from retaug import api
from retaug.common.files import OPENING_EXAMPLE, write_json
from retaug.common.progress import progress_bar
from retaug.data.sets import samples
from retaug.explanation import Explanation
from retaug.plots.live.stored import stored_view
from retaug.site.publishing import Publishable, public_ids
from retaug.tasks import PHOTOS


def example() -> tuple[Explanation, Publishable]:
    """The default captioner's answer for the first sample, and what may be shown of its memory."""
    model = api.load(PHOTOS.default_model)
    explanation = model.explain(samples.sample(PHOTOS.samples[0]))
    return explanation, Publishable(model.memory.catalog, public_ids(model))


def record() -> None:
    explanation, catalog = example()
    with progress_bar("Answering each drop") as progress:
        write_json(OPENING_EXAMPLE, stored_view(explanation, catalog=catalog, progress=progress))


if __name__ == "__main__":
    record()
