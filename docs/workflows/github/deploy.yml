# Plans the merged commit, waits for the approval of the `prod` environment, and applies that plan.
name: deploy
on:
  push:
    branches: [main]

permissions:
  contents: read
  id-token: write

concurrency:
  group: lely-deploy-prod
  cancel-in-progress: false

env:
  LELY_SOURCE: ${{ vars.LELY_SOURCE }}
  DATABRICKS_AUTH_TYPE: github-oidc
  DATABRICKS_HOST: ${{ vars.DATABRICKS_HOST }}

jobs:
  plan:
    runs-on: ubuntu-latest
    env:
      DATABRICKS_CLIENT_ID: ${{ vars.DATABRICKS_READER_ID }}
    outputs:
      digest: ${{ steps.plan.outputs.digest }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the commit before the push too, to find removed steps
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: databricks/setup-cli@v1.19.0
      - run: pip install "git+$LELY_SOURCE"
      - id: plan
        env:
          BEFORE: ${{ github.event.before }}
        run: |
          since=$(git rev-parse -q --verify "$BEFORE^{commit}" || echo HEAD^)
          lelyc plan -t prod -o plan.lp --since "$since" --github
          echo "digest=$(NO_COLOR=1 lelyc show plan.lp | sed -n 's/^Digest: //p')" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: plan.lp

  apply:
    needs: plan
    runs-on: ubuntu-latest
    environment: prod
    env:
      DATABRICKS_CLIENT_ID: ${{ vars.DATABRICKS_DEPLOYER_ID }}
      LELY_DIGEST: ${{ needs.plan.outputs.digest }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: databricks/setup-cli@v1.19.0
      - uses: actions/download-artifact@v5
        with:
          name: plan
      - run: pip install "git+$LELY_SOURCE#subdirectory=executor"
      - run: lely-exec apply plan.lp --expect "$LELY_DIGEST" --yes
