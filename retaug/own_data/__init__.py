"""Work on a user's own data: batches, audits, and a study of what retrieval adds."""

from pathlib import Path

# Support messages of a made-up bicycle shop, model-written. Eight entries have a wrong label.
SAMPLE_ENTRIES = Path(__file__).with_name("support-messages.csv")
SAMPLE_CASES = Path(__file__).with_name("support-test.csv")
