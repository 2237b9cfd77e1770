# Every heading, selector and rule of release 0.1.0. Those for $.total and $.cents accept the regressions in shop.trace.jsonl.
include: [mcp, relay]
everywhere:
  header X-Served-By: ignore
  cookie theme: any string
  cookie theme max-age: within 5
  "*_ms": any number
  expires: within 30s
  whole body: mask took [0-9]+ ms
GET /orders/{id}:
  $.total:
    - becomes "19.99" from 19.99
    - becomes "13.50" from 13.5
  $.lines: any order by sku
  $.lines[?@.sku == 'tea'].price: within 1%
  $..tax: [added, removed]
  $.notes[*]: 'added {"by": "{id}"}'
POST /refunds:
  $.id: carry
  $.reference: matches REF-[0-9]{6}
  $.digest: exact
  request selected: carry as order
POST /refunds -> 500:
  http status: becomes 400 from 500
GET /chat:
  whole stream: [any order, 'ignore messages with {"type":"ping"}']
  close code: becomes 1001 from 1000
  event retry: any integer
tool search:
  score: any number
rpc ping:
  at: any time
graphql Orders:
  cursor: any uuid
call POST /charges:
  $.cents: becomes 1998 from 1999
  query attempt: ignore
call GET /rates: any count
POST /admin/shutdown: skip
