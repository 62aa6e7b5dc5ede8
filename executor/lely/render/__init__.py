"""Plans and results as lines for a terminal. Nothing here prints."""
