"""The typed IR that passes from the compiler to the executor, and its encoding."""

__version__ = "0.1.0"
