"""Private. Scores, intervals and measurements on models. Knows nothing of pages or figures."""
