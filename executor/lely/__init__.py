"""The step API and the executor. Steps import from `lely.model`, `lely.step` and `lely.errors`."""

from lely_ir import __version__

__all__ = ["__version__"]
