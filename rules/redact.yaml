# Names whose values are secret, wherever they stand: header, query, cookie, form, HTML input, XML, JSON or prose.
# Letter case, separators and digits do not count: "*api_key" covers X-Api-Key, apiKey2 and APIKEY. A later line wins.
# Add your own in a file of the same shape, with `--redact FILE`. See docs/reference/redaction.md.
everywhere:
  # These names hold a word as often as a secret: `sort_key=name`, `auth: basic`.
  "*_key": secret if random
  "*_key_data": secret if random
  "*_key_base": secret if random
  auth: secret if random
  "*_auth": secret if random
  "*authentication": secret if random
  session: secret if random
  "*tokens": secret if random
  "*_pat": secret if random
  "*_salt": secret if random
  "*_pepper": secret if random
  "*view_state": secret if random
  header *session: secret if random
  query key: secret if random
  query sid: secret if random
  query hmac: secret if random
  query ticket: secret if random
  # And these keys are ids, or public.
  "*cache_key": ordinary
  "*foreign_key": ordinary
  "*idempotency_key": ordinary
  "*object_key": ordinary
  "*partition_key": ordinary
  "*primary_key": ordinary
  "*public_key": ordinary
  "*range_key": ordinary
  "*row_key": ordinary
  "*sort_key": ordinary
  header Sec-WebSocket-Key: ordinary

  "*password*": secret
  "*passwd*": secret
  "*passphrase*": secret
  "*passcode": secret
  pass: secret
  "*_pass": secret
  pw: secret
  "*_pw": secret
  psw: secret
  "*_psw": secret
  "*pswd": secret
  pwd: secret
  "*_pwd": secret
  psk: secret
  "*mnemonic": secret
  "*seed_phrase": secret
  "*recovery_phrase": secret
  "*security_answer": secret
  pin: secret
  "*_pin": secret
  pin_code: secret
  otp: secret
  "*_otp": secret
  "*totp": secret
  "*otp_code": secret
  "*mfa_code": secret
  "*verification_code": secret
  "*security_code": secret
  "*two_factor_code": secret
  "*sms_code": secret
  "*reset_code": secret
  "*access_code": secret
  cvv: secret
  cvc: secret
  "*secret": secret
  "*secrets": secret
  secret_id: secret
  "*secret_key": secret
  "*secret_key_base": secret
  "*secret_string": secret
  "*secret_value": secret
  $..secrets.*: secret
  "*token": secret
  "*token_v": secret  # as in token_v2
  "*token_value": secret
  "*token_hash": secret
  "*access_tokens": secret
  "*refresh_tokens": secret
  "*api_tokens": secret
  "*jwt": secret
  "*bearer": secret
  "*api_key": secret
  "*api_keys": secret
  "*access_key": secret
  "*access_key_id": secret
  "*private_key": secret
  "*auth_key": secret
  "*app_key": secret
  "*account_key": secret
  "*encryption_key": secret
  "*license_key": secret
  "*master_key": secret
  "*session_key": secret
  "*signing_key": secret
  "*subscription_key": secret
  "*credential": secret
  "*credentials": secret
  "*creds": secret
  $..credentials.key: secret
  "*authorization": secret
  "*authorization_header": secret
  "*auth_header": secret
  "*authorization_code": secret
  auth_code: secret
  device_code: secret
  "*code_verifier": secret
  "*code_challenge": secret  # no secret in itself, but replay must replace it to fit a new verifier
  oauth_verifier: secret
  "*client_assertion": secret
  "*saml_response": secret
  "*recovery_code": secret
  "*recovery_codes": secret
  "*backup_code": secret
  "*backup_codes": secret
  registration_recovery: secret
  "*session_id": secret
  "*sessid": secret
  "*csrf": secret
  "*xsrf": secret
  "*wpnonce": secret
  "*faces_view_state": secret
  "*event_validation": secret
  "*amz_signature": secret
  cookie: secret
  set_cookie: secret
  header *signature: secret
  header *auth: secret
  header *authentication: secret
  header X-Functions-Key: secret
  query *signature: secret
  query sig: secret
  query auth: secret
  cookie *sess*: secret
  cookie *sid: secret
  cookie *auth*: secret
  format card: secret  # but not the numbers that are published for tests

  # These only resemble the names above. Their values stay readable, and are compared.
  "*password*_age": ordinary
  "*password*_algorithm": ordinary
  "*password*_at": ordinary
  "*password*_attempts": ordinary
  "*password*_changed": ordinary
  "*password*_count": ordinary
  "*password*_date": ordinary
  "*password*_days": ordinary
  "*password*_enabled": ordinary
  "*password*_expires_in": ordinary
  "*password*_expiry": ordinary
  "*password*_hours": ordinary
  "*password*_label": ordinary
  "*password*_len": ordinary
  "*password*_length": ordinary
  "*password*_limit": ordinary
  "*password*_link": ordinary
  "*password*_max": ordinary
  "*password*_min": ordinary
  "*password*_minutes": ordinary
  "*password*_placeholder": ordinary
  "*password*_policy": ordinary
  "*password*_required": ordinary
  "*password*_seconds": ordinary
  "*password*_size": ordinary
  "*password*_status": ordinary
  "*password*_strength": ordinary
  "*password*_time": ordinary
  "*password*_timeout": ordinary
  "*password*_ttl": ordinary
  "*password*_type": ordinary
  "*password*_updated": ordinary
  "*password*_uri": ordinary
  "*password*_url": ordinary
  "*_per_token": ordinary
  "*_first_token": ordinary
  bos_token: ordinary
  eos_token: ordinary
  pad_token: ordinary
  unk_token: ordinary
  stop_token: ordinary
  "*idempotency_token": ordinary
  "*cursor_token": ordinary
  "*delta_token": ordinary
  "*skip_token": ordinary
  gpio_pin: ordinary
  "*page_token": ordinary
  "*paging_token": ordinary
  "*pagination_token": ordinary
  "*continuation_token": ordinary
  "*next_token": ordinary
  "*sync_token": ordinary
  progress_token: ordinary
