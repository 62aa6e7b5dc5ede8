"""The `stevin` step: Unity Catalog tables, read, compared, planned and changed."""
