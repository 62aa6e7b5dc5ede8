"""What each `lelyc` command does, apart from its command line."""
