"""One module or folder per kind of check, and what they share."""
