"""One adapter per CI host: what its environment says, and how its API spells a comment."""

import os

from lelyc.review.hosts.azure import Azure
from lelyc.review.hosts.base import Host
from lelyc.review.hosts.github import GitHub
from lelyc.review.hosts.gitlab import GitLab

_HOSTS: dict[str, type[Host]] = {"github": GitHub, "azure": Azure, "gitlab": GitLab}


def named(name: str) -> Host:
    # A copy, so that nothing a step sets decides where the token goes.
    return _HOSTS[name](dict(os.environ))
