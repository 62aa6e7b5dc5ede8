"""What a step is written against."""

from lely.step.base import Step
from lely.step.contract import Cli, Context, Log, NullLog, Plugin, Purpose
from lely.step.program import Program

__all__ = ["Cli", "Context", "Log", "NullLog", "Plugin", "Program", "Purpose", "Step"]
