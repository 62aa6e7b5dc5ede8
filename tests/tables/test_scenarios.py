from tables.scenarios import *  # noqa: F403
