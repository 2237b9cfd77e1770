# A redaction preset: `include: [personal]` in a --redact file. Replay sends stand-ins of the same format.
everywhere:
  format email: secret
  format phone: secret
