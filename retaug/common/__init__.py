"""What every part needs: errors, files, progress, and the door to Hugging Face."""
