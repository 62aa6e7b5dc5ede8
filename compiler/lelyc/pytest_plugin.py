"""Fixtures for snapshot-testing a project."""
