"""Fixtures for snapshot-testing a project.

pytest loads this module in every run, so it imports the rest only when a fixture is used.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from syrupy.assertion import SnapshotAssertion

    from lelyc.testing import Lely


@pytest.fixture
def lely(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Lely:
    """The lely project at or above the test's folder, to compile or to plan on a stand-in."""
    from lelyc.testing import Lely

    return Lely(request.path.parent, tmp_path_factory.mktemp("lely"))


@pytest.fixture
def lely_snapshot(snapshot: SnapshotAssertion) -> SnapshotAssertion:
    """syrupy's `snapshot`, for what `lely.compile` and `lely.plan` give."""
    from lelyc.testing.snapshots import LelyExtension

    return snapshot.use_extension(LelyExtension)
