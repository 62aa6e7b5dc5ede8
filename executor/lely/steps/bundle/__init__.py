"""The `bundle` and `bundle.run` steps. The Databricks CLI resolves a bundle; lely asks it."""
