# For a manual trigger on main that Cloud Scheduler starts, run as the planner.
steps:
  - id: drift
    name: python:3.13
    secretEnv: [CITEMAP_SYNC_WEBHOOK_URL, CITEMAP_SYNC_MCP_TOKEN]
    script: |
      #!/usr/bin/env bash
      set -euo pipefail
      pip install --quiet "citemap-sync[mcp] @ $_SOURCE"
      code=0
      citemap-sync drift --unmanaged || code=$?
      if [ -n "${_MCP_URL:-}" ]; then
        citemap-sync test "$_MCP_MANIFEST" --server "$_MCP_URL" || code=1
      fi
      exit "$code"

# A secret that does not exist fails the build: delete any that you do not use, here and in secretEnv.
availableSecrets:
  secretManager:
    - env: CITEMAP_SYNC_WEBHOOK_URL
      versionName: projects/$PROJECT_ID/secrets/citemap-webhook-url/versions/latest
    - env: CITEMAP_SYNC_MCP_TOKEN
      versionName: projects/$PROJECT_ID/secrets/citemap-mcp-token/versions/latest

timeout: 900s
substitutions:
  _MCP_MANIFEST: ""
  _MCP_URL: ""
  _SOURCE: git+https://github.com/OWNER/citemap-sync@REF
options:
  automapSubstitutions: true
  logging: CLOUD_LOGGING_ONLY
