# For any MCP server over HTTP: `include: [mcp]`. Session ids, UUIDs and times need no rule.
everywhere:
  # Handles that the server mints, in any format, and that a client sends back
  event id: carry                      # as Last-Event-ID, to resume a stream
  $.result.nextCursor: carry
  $.result.requestState: carry
  taskId: carry

  # A new build has a new version. Its name, capabilities and protocol version must stay equal.
  $.result.serverInfo.version: any string
  $.result._meta['io.modelcontextprotocol/serverInfo'].version: any string

# Clients find these by name, so a change is reported for its item.
rpc tools/list:
  $.result.tools: any order by name
rpc prompts/list:
  $.result.prompts: any order by name
rpc resources/list:
  $.result.resources: any order by uri
rpc resources/templates/list:
  $.result.resourceTemplates: any order by uriTemplate
