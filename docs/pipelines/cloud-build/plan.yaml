# For a trigger on pushes to main, run as the planner. It saves the plan that apply.yaml applies for the same commit.
steps:
  - id: plan
    name: python:3.13
    script: |
      #!/usr/bin/env bash
      set -euo pipefail
      pip install --quiet "citemap-sync @ $_SOURCE"
      citemap-sync plan --out plan.json

  - id: save
    name: gcr.io/google.com/cloudsdktool/google-cloud-cli:slim
    script: |
      #!/usr/bin/env bash
      set -euo pipefail
      # Never replaced, so that the plan someone has read is the one they approve.
      gcloud storage cp plan.json "gs://$_BUCKET/plans/$COMMIT_SHA.json" --if-generation-match=0

timeout: 900s
substitutions:
  _BUCKET: BUCKET
  _SOURCE: git+https://github.com/OWNER/citemap-sync@REF
options:
  automapSubstitutions: true
  logging: CLOUD_LOGGING_ONLY
