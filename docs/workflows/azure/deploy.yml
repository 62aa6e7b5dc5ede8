# Plans the merged commit, waits for the approval of the `prod` environment, and applies that plan.
# Give the environment an exclusive lock as well: that is what queues the runs.
trigger: [main]
pr: none
lockBehavior: sequential

pool:
  vmImage: ubuntu-latest

variables:
  - group: lely

stages:
  - stage: plan
    jobs:
      - job: plan
        steps:
          - checkout: self
            fetchDepth: 2
          - task: UsePythonVersion@0
            inputs:
              versionSpec: "3.12"
          - name: plan
            bash: |
              set -euo pipefail
              curl -fsSL https://raw.githubusercontent.com/databricks/setup-cli/v1.19.0/install.sh | sh
              pip install "git+$LELY_SOURCE"
              lelyc plan -t prod -o plan.lp --since HEAD^ --ci
              digest=$(NO_COLOR=1 lelyc show plan.lp | sed -n 's/^Digest: //p')
              echo "##vso[task.setvariable variable=digest;isOutput=true]$digest"
            env:
              SYSTEM_ACCESSTOKEN: $(System.AccessToken)
              DATABRICKS_AUTH_TYPE: azure-devops-oidc
              DATABRICKS_CLIENT_ID: $(DATABRICKS_READER_ID)
          - publish: plan.lp
            artifact: plan

  - stage: apply
    dependsOn: plan
    jobs:
      - deployment: apply
        environment: prod
        variables:
          LELY_DIGEST: $[ stageDependencies.plan.plan.outputs['plan.digest'] ]
        strategy:
          runOnce:
            deploy:
              steps:
                - checkout: self
                - task: UsePythonVersion@0
                  inputs:
                    versionSpec: "3.12"
                - bash: |
                    set -euo pipefail
                    curl -fsSL https://raw.githubusercontent.com/databricks/setup-cli/v1.19.0/install.sh | sh
                    pip install "git+$LELY_SOURCE#subdirectory=executor"
                    lely-exec apply "$PIPELINE_WORKSPACE/plan/plan.lp" --expect "$LELY_DIGEST" --yes
                  env:
                    SYSTEM_ACCESSTOKEN: $(System.AccessToken)
                    DATABRICKS_AUTH_TYPE: azure-devops-oidc
                    DATABRICKS_CLIENT_ID: $(DATABRICKS_DEPLOYER_ID)
