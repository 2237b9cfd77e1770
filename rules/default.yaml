# Loaded before every other rule file. It holds only what is true of every server; a later line overrides it.
# `any string` still requires the header to be there.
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
  header grpc-timeout: any string

  # Rate-limit counters. The limit itself must stay equal.
  header RateLimit: any string
  header *RateLimit-Remaining*: any string
  header *RateLimit-Used*: any string
  header *Rate-Limit-Remaining*: any string
  # A reset may be any delay or date, but it must stay of its sort.
  header *RateLimit-Reset*: &reset
    - matches [0-9]{0,9}([^0-9].*)?  # a delay, or a date in words
    - matches [0-9]{10}([^0-9].*)?   # seconds since 1970
    - matches [0-9]{11}.*            # milliseconds since 1970, or a finer unit
  header *Rate-Limit-Reset*: *reset

  # How long the server took
  header Server-Timing: any string
  header X-Response-Time: any string
  header X-Process-Time: any string
  header X-Runtime: any string
  header X-Envoy-Upstream-Service-Time: any string

  # A digest follows from the content, so no binding may explain a new one.
  sha256: exact
  md5: exact
  checksum: exact
