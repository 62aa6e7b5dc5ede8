"""The `lakebase.schema` step."""
