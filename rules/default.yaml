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

  # Rate-limit counters. The limit itself must stay equal.
  header RateLimit: any string
  header *RateLimit-Remaining*: any string
  header *RateLimit-Reset*: any string
  header *RateLimit-Used*: any string
  header *Rate-Limit-Remaining*: any string
  header *Rate-Limit-Reset*: any string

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
