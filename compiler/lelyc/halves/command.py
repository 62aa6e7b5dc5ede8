"""What can be told about a `command` step offline, beyond its option types."""

from lelyc.halves import Compiled, StepSource


def compile_command(source: StepSource) -> Compiled:
    for verb in ("plan", "apply", "destroy"):
        if source.constant(verb) == []:
            source.error(source.at(verb), f"`{verb}` is empty", "list a program and its arguments")
    for name in source.entries("env"):
        if not name or "=" in name or "\0" in name:
            at = source.at("env", name, key=True)
            source.error(at, f'"{name}" cannot name an environment variable', "write NAME: value")
    return Compiled()
