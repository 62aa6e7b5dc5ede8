"""The built-in steps. Each is imported only when a project uses it."""

BUILT_IN = {
    "bundle": "lely.steps.bundle.step:Bundle",
    "bundle.run": "lely.steps.bundle.run:BundleRun",
    "command": "lely.steps.command:Command",
}
