"""Finds a project's config and reads it, without giving its options any meaning yet."""
