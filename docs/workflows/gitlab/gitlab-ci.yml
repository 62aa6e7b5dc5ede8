# Plans each merge request with credentials that can only read, and keeps one note up to date.
# On main it plans again, and applies that plan when someone starts the last job.
stages: [plan, apply]

.databricks:
  image: python:3.12
  id_tokens:
    DATABRICKS_OIDC_TOKEN:
      aud: $DATABRICKS_ACCOUNT_ID
  variables:
    DATABRICKS_AUTH_TYPE: env-oidc
    DATABRICKS_CLIENT_ID: $DATABRICKS_READER_ID
    GIT_DEPTH: "0" # the base too, to find removed steps
  before_script:
    - curl -fsSL https://raw.githubusercontent.com/databricks/setup-cli/v1.19.0/install.sh | sh

review:
  extends: .databricks
  stage: plan
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  resource_group: lely-plan-$CI_MERGE_REQUEST_IID
  script:
    - pip install "git+$LELY_SOURCE"
    - lelyc plan -t prod -o plan.lp --ci

plan:
  extends: .databricks
  stage: plan
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - pip install "git+$LELY_SOURCE"
    - since=$(git rev-parse -q --verify "$CI_COMMIT_BEFORE_SHA^{commit}" || echo HEAD^)
    - lelyc plan -t prod -o plan.lp --since "$since"
    - |
      echo "LELY_DIGEST=$(NO_COLOR=1 lelyc show plan.lp | sed -n 's/^Digest: //p')" > digest.env
  artifacts:
    paths: [plan.lp]
    reports:
      dotenv: digest.env

apply:
  extends: .databricks
  stage: apply
  needs: [plan]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
  environment: prod
  resource_group: lely-deploy-prod
  variables:
    DATABRICKS_CLIENT_ID: $DATABRICKS_DEPLOYER_ID
  script:
    - pip install "git+$LELY_SOURCE#subdirectory=executor"
    - lely-exec apply plan.lp --expect "$LELY_DIGEST" --yes
