"""Work on a user's own data: batches, the audit, and a study of what retrieval adds."""
