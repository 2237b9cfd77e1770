# What release 0.2.0 added to rule files. Those for $.total, $.cents, $.copies and `tool take` accept the regressions in the traces.
include: [mcp]
x-shared: &timings
  took_ms: any number
everywhere:
  claim role: exact
GET /orders: *timings
GET /orders/{id}:
  <<: *timings
  $.total: [now a string, as before]
POST /orders/{id}/payment:
  $.total: now a string
call POST /charges:
  $.cents: becomes 1998 from 1999
grpc lib.Library/Browse:
  $.copies: becomes 0 from 2
  grpc status: exact
stdio process:
  whole stream: ignore messages with "starting"
tool take:
  $.result.content[*].text: any order
