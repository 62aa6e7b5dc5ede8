"""Runs the manual's examples as they are printed."""

import re

from harness import REPOSITORY


def example(page, heading, project):
    """Writes the section's files: each code block that follows a line with a file's name."""
    text = (REPOSITORY / "docs" / page).read_text("utf-8")
    section = text.split(f"\n{heading}\n")[1].split("\n## ")[0]
    files = re.findall(r"^`([\w/.]+)`:\n\n```\w*\n(.*?)^```", section, re.M | re.S)
    assert files
    for name, content in files:
        project.write(name, content)
