bundle:
  name: shop

variables:
  catalog:
    description: Where the shop's tables are.
  model_version:
    description: The model that scores orders.

resources:
  schemas:
    orders:
      catalog_name: ${var.catalog}
      name: orders
  jobs:
    score:
      name: score orders
      tasks:
        - task_key: score
          spark_python_task:
            python_file: src/score.py
            parameters: ["--model-version", "${var.model_version}"]
          environment_key: default
      environments:
        - environment_key: default
          spec: {environment_version: "2"}

targets:
  dev: {}
  prod: {}
