"""The `mlflow.lookup`, `mlflow.alias` and `mlflow.prompts` steps."""
