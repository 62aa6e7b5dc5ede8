"""The examples in the docs, for tests to run."""

import re

from harness import REPOSITORY


def blocks(page, language):
    text = (REPOSITORY / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def write_files(project, page):
    """Writes each example whose first line names a file. Gives those names."""
    names = []
    for text in (*blocks(page, "python"), *blocks(page, "yaml")):
        if named := re.match(r"# ([\w/.]+\.(?:py|yml))\b", text):
            project.write(named[1], text)
            names.append(named[1])
    return names
