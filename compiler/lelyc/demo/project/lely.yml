vars:
  model: "14"

targets:
  dev:
    vars: {catalog: dev}
  prod:
    vars: {catalog: main}

steps:
  # A step of your own. It stands above the bundle, so it can feed it.
  - name: model
    uses: ./ops/steps.py:ApprovedModel
    with:
      version: $<var.model>

  - name: app
    uses: bundle
    with:
      vars:
        catalog: $<var.catalog>
        model_version: $<steps.model.version>

  - name: score
    uses: bundle.run
    with: {bundle: app, resource: jobs.score}

  # The job has no id before its first deploy, so until then this step waits.
  - name: announce
    uses: command
    with:
      apply: [echo, deployed job, $<steps.app.resources.jobs.score.id>, to, $<target>]
