# Copy to .github/workflows/. On a schedule: check the connectors against the manifests, and the mapping against
# the MCP server.
name: citemap drift

on:
  schedule:
    - cron: "17 */6 * * *"
  workflow_dispatch:

permissions: {}

jobs:
  drift:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.CITEMAP_READER_PROVIDER }}
          service_account: ${{ vars.CITEMAP_READER_ACCOUNT }}
      - uses: OWNER/citemap-sync/.github/actions/citemap-sync@REF
        env:
          CITEMAP_SYNC_WEBHOOK_URL: ${{ secrets.CITEMAP_SYNC_WEBHOOK_URL }}
        with:
          command: drift
          arguments: --unmanaged

  # One job for each MCP server. It needs no Google identity.
  live-test:
    if: vars.CITEMAP_MCP_URL != ''
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: OWNER/citemap-sync/.github/actions/citemap-sync@REF
        env:
          CITEMAP_SYNC_MCP_TOKEN: ${{ secrets.CITEMAP_SYNC_MCP_TOKEN }}
        with:
          command: test
          arguments: |
            ${{ vars.CITEMAP_MCP_MANIFEST }}
            --server=${{ vars.CITEMAP_MCP_URL }}
          mcp: true
