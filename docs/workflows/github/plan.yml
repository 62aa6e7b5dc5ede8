# Plans each pull request with credentials that can only read, and keeps one comment up to date.
name: plan
on: pull_request

permissions:
  contents: read
  id-token: write
  pull-requests: write

concurrency:
  group: lely-plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-latest
    env:
      LELY_SOURCE: ${{ vars.LELY_SOURCE }}
      DATABRICKS_AUTH_TYPE: github-oidc
      DATABRICKS_HOST: ${{ vars.DATABRICKS_HOST }}
      DATABRICKS_CLIENT_ID: ${{ vars.DATABRICKS_READER_ID }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # the base too, to find removed steps
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: databricks/setup-cli@v1.19.0
      - run: pip install "git+$LELY_SOURCE"
      - run: lelyc plan -t prod -o plan.lp --github
        env:
          GITHUB_TOKEN: ${{ github.token }}
