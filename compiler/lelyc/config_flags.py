"""The help for the flags that `lelyc` and the running commands of `lely` share."""

HELP = {
    "config": "lely.yml, or a pyproject.toml with [tool.lely]. Found from here up when not given.",
    "var": "Give one of the config's variables a value, as name=value. May be repeated.",
}
