"""Reads stevin projects and their specs into the table model."""
