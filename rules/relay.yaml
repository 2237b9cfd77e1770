# For the relay daemon (bot-relay-mcp): `include: [relay]`. Start the candidate on an empty database.
#
# Most of its documented noise needs no rule, and is checked more closely without one:
#   - tokens (agent_token, new_token, recovery_token, plaintext_token, csrf_token) are carried as secrets;
#   - UUIDs (id, message_id, task_id, session_id, mailbox_id, epoch) are carried, in prose too;
#   - times (created_at, updated_at, last_seen, ts) must move with the clock, in prose too;
#   - counters (seq, last_seq, total_messages_count, total_unread_count) repeat exactly from an empty database.
#     If yours cannot start empty, add `seq: any number`, and the same for the others.
#
# These stay strict: success, error_code, agent_status, priority, status, error text, list lengths, missing fields.
# Token grace periods depend on real pauses, so replay a capture that waits one out with --pace.
include: [mcp]

everywhere:
  delivery_id: carry
  idempotency_key: carry
  uptime_seconds: any number
  grace_seconds: within 1              # the difference of two clock readings: 599 or 600
  # The same, in the fenced JSON of a rotation notice, which get_messages and the dashboard's /api/snapshot show.
  # A bare `content` would be MCP's own result.content too.
  $..messages[*].content: 'mask "grace_seconds": ?[0-9]+'

# These act on the outside world, so they are never sent. To replay them in a sandbox,
# copy this file next to your rules, delete these lines, and include the copy.
tool spawn_agent: skip
tool register_webhook: skip

# A step that needs what a skipped one gave, such as delete_webhook, is skipped too. This one only shows it.
tool list_webhooks:
  webhooks: ignore
  count: any number
