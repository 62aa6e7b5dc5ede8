"""The offline check, which turns a config into a compiled project."""
