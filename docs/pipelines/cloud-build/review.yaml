# For a pull request trigger, run as the reader. The plan is in the build's log.
steps:
  - id: plan
    name: python:3.13
    script: |
      #!/usr/bin/env bash
      set -euo pipefail
      pip install --quiet "citemap-sync @ $_SOURCE"
      citemap-sync validate
      citemap-sync plan

timeout: 900s
substitutions:
  _SOURCE: git+https://github.com/OWNER/citemap-sync@REF
options:
  automapSubstitutions: true
  logging: CLOUD_LOGGING_ONLY
