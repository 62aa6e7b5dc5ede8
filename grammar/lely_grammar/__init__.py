"""Lark grammars, and text to nodes that know where they were written."""
