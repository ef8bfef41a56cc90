# The staff handbook's MCP server returns JSON in a text block.
citation_mappings:
  "": {items: /hits, uri: /permalink, title: /heading, snippet: /excerpt}
  read_page: {items: ""}  # one page, not a list

connectors:
  dev:     {project: acme-dev,  location: global, collection: handbook_1712}
  prod-us: {project: acme-prod, location: us,     collection: handbook_1955}
  prod-eu: {project: acme-prod, location: eu,     collection: handbook_1961}

tests:
  - tool: find_pages
    response: responses/find_pages.json
    arguments: {query: leave}
    chips:
      - uri: https://handbook.example.com/leave/parental
        title: Parental leave
      - title: Annual leave
      - title: Sick leave
  - tool: read_page
    response: responses/read_page.json
