# The helpdesk's MCP server returns structured content. Dev tries a snippet before prod gets it.
citation_mappings:
  find_tickets: &tickets
    items: /structuredContent/tickets
    uri: /links/0/href
    title: /fields/subject
    id: /key

connectors:
  dev:
    project: acme-dev
    location: global
    collection: helpdesk_2044
    citation_mappings:
      find_tickets: {<<: *tickets, snippet: /fields/summary}
  prod-eu: {project: acme-prod, location: eu, collection: helpdesk_2107}

tests:
  - tool: find_tickets
    response: responses/find_tickets.json
    arguments: {query: vpn, limit: 2}
