"""The pages that browse and edit a memory."""
