"""The edges: programs, files, git, signals and the terminal."""
