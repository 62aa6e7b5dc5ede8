"""The one workspace a run talks to: finding it, reaching it, and locking it."""
