"""The `stevin` step: Unity Catalog tables, read, compared, planned and changed."""

#: How many statements can be sent at once.
MOST_PARALLEL = 128
