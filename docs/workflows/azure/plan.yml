# Plans each pull request with credentials that can only read, and keeps one comment up to date.
# Start it from a build validation policy on main.
trigger: none

pool:
  vmImage: ubuntu-latest

variables:
  - group: lely

steps:
  - checkout: self
    fetchDepth: 2 # the base too, to find removed steps
  - task: UsePythonVersion@0
    inputs:
      versionSpec: "3.12"
  - bash: |
      set -euo pipefail
      curl -fsSL https://raw.githubusercontent.com/databricks/setup-cli/v1.19.0/install.sh | sh
      pip install "git+$LELY_SOURCE"
      lelyc plan -t prod -o plan.lp --ci
    env:
      SYSTEM_ACCESSTOKEN: $(System.AccessToken)
      DATABRICKS_AUTH_TYPE: azure-devops-oidc
      DATABRICKS_CLIENT_ID: $(DATABRICKS_READER_ID)
