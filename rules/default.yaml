# Loaded before every other rule file. It holds only what is true of every server; a later line overrides it.
# `any string` still requires the header to be there. No line here forgives a value that has lost its form, as one that
# became `undefined` or all zeros has, nor an id that the client sent and that no longer comes back.
everywhere:
  header Date: ignore
  header Age: any number

  # Request and trace ids, in answers and in the daemon's own calls
  header *Request-Id: any string
  header *RequestId: any string
  header *Correlation-Id: any string
  header *Trace-Id: any string
  header *TraceId: any string
  header X-B3-*SpanId: any string
  header b3: any string
  header traceparent: any string
  header traceresponse: any string
  header tracestate: any string
  header sentry-trace: any string
  header X-Cloud-Trace-Context: any string
  header X-Amz-Id-2: any string
  header CF-Ray: any string
  header grpc-trace-bin: any string
  # In a body, such as that of an error, they must stay ids.
  traceId: matches \S{8,}
  trace_id: matches \S{8,}

  # The time that is left until the deadline of a gRPC call
  header grpc-timeout: matches [0-9]+[HMSmun]

  # Rate-limit counters. The limit itself must stay equal.
  header RateLimit: 'mask (?i)\b(remaining|reset|r|t) ?= ?[0-9.]+|\bpk=:[^:]*:'
  header *RateLimit-Remaining*: &count mask [0-9.]+
  header *RateLimit-Used*: *count
  header *Rate-Limit-Remaining*: *count
  # A reset may be any delay or date, but it must stay of its sort.
  header *RateLimit-Reset*: &reset
    - matches [0-9]{1,9}([^0-9-].*)? # a delay
    - matches .*[0-9]:[0-9]{2}.*     # a date
    - matches [0-9]{10}([^0-9].*)?   # seconds since 1970
    - matches [0-9]{11}.*            # milliseconds since 1970, or a finer unit
  header *Rate-Limit-Reset*: *reset

  # How long the server took
  header Server-Timing: any string
  header X-Response-Time: &duration matches .*[0-9].*
  header X-Process-Time: *duration
  header X-Runtime: *duration
  header X-Envoy-Upstream-Service-Time: *duration

  # What an SDK tells its server about the timing of its earlier calls
  header *Client-Telemetry: ignore
  header Amz-Sdk-Request: mask ttl=\w+

  # How often a nonce of HTTP Digest has served, which is more often once replay has repeated a poll
  header Authentication-Info: mask \bnc=[0-9a-fA-F]{8}

  # A digest follows from the content, so no binding may explain a new one.
  sha256: exact
  md5: exact
  checksum: exact
