"""The built-in steps. Each is imported only when a project uses it."""

BUILT_IN = {
    "bundle": "lely.steps.bundle.step:Bundle",
    "bundle.run": "lely.steps.bundle.run:BundleRun",
    "command": "lely.steps.command:Command",
    "lakebase.schema": "lely.steps.lakebase.step:LakebaseSchema",
    "mlflow.alias": "lely.steps.mlflow.alias:Alias",
    "mlflow.lookup": "lely.steps.mlflow.lookup:Lookup",
    "mlflow.prompts": "lely.steps.mlflow.prompts:Prompts",
    "stevin": "lely.steps.tables.step:Tables",
}
