"""What the compiler reads from a bundle's own files for the `bundle` step."""

from lely_ir.base import Node


class BundleFacts(Node, frozen=True):
    """`host` and `profile` are the ones the bundle names for this target.

    `runs_code`: loading the bundle runs a script or Python, which may write in its folder.
    `wheel_wrapper`: the CLI uploads notebooks from its cache, so that must be in the bundle.
    """

    host: str | None = None
    profile: str | None = None
    runs_code: bool = False
    wheel_wrapper: bool = False
