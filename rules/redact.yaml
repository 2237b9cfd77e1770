# Names whose values are secret, wherever they stand: header, query, cookie, form, HTML input, XML, JSON or prose.
# Letter case, separators and digits do not count: "*api_key" covers X-Api-Key, apiKey2 and APIKEY. A later line wins.
# Add your own in a file of the same shape, with `--redact FILE`. See docs/redaction.md.
everywhere:
  "*password*": secret
  "*passwd*": secret
  "*passphrase*": secret
  "*passcode": secret
  pass: secret
  "*_pass": secret
  pw: secret
  pwd: secret
  "*_pwd": secret
  psk: secret
  mnemonic: secret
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
  cvv: secret
  cvc: secret
  "*secret": secret
  "*secrets": secret
  secret_id: secret
  "*secret_key": secret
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
  $..credentials.key: secret
  "*authorization": secret
  "*authorization_code": secret
  auth_code: secret
  device_code: secret
  "*code_verifier": secret
  oauth_verifier: secret
  "*client_assertion": secret
  "*saml_response": secret
  "*recovery_code": secret
  "*recovery_codes": secret
  "*backup_codes": secret
  registration_recovery: secret
  "*session_id": secret
  "*sessid": secret
  "*csrf": secret
  "*xsrf": secret
  "*wpnonce": secret
  cookie: secret
  set_cookie: secret
  header *signature: secret
  header *auth: secret
  header X-Functions-Key: secret
  query *signature: secret
  query sig: secret
  query auth: secret
  cookie *sess*: secret
  cookie *sid: secret
  cookie *auth*: secret

  # These only resemble the names above. Their values are judged like any other.
  "*password*_at": ordinary
  "*password*_count": ordinary
  "*password*_expires_in": ordinary
  "*password*_length": ordinary
  "*password*_policy": ordinary
  "*password*_required": ordinary
  "*password*_strength": ordinary
  "*password*_url": ordinary
  "*page_token": ordinary
  "*paging_token": ordinary
  "*pagination_token": ordinary
  "*continuation_token": ordinary
  "*next_token": ordinary
  "*sync_token": ordinary
  progress_token: ordinary
