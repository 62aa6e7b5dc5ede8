"""A plan where its reviewers are: as Markdown, as a page, and on a pull request.

Every command imports this file and `view`; the rest is loaded when it is asked for.
"""

import os

_SIGNS = {"GITHUB_ACTIONS": "github", "TF_BUILD": "azure", "GITLAB_CI": "gitlab"}


def detected() -> str | None:
    """The CI host this process runs on."""
    signs = _SIGNS.items()
    return next((host for name, host in signs if os.environ.get(name, "").lower() == "true"), None)
