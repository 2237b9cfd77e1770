# Every rule of a redaction file in release 0.2.0.
include: [personal]
everywhere:
  "*_ssn": secret
  header X-Tenant-Key: secret
  $.customer.address.*: secret
  "*_ticket": secret if random
  commit: keep
  resume_token: ordinary
