"""Turns mismatches and explanations into a result.

The `ledger` takes all that the comparisons find, and draws the verdict. `causes` joins what one refusal brought about,
`findings` groups the rest into differences, and `remedies` writes the rules that accept each, with the verbs of
`changes`. `forgiven` keeps what was explained, `strictness` counts the recorded values, and
`hints` says what the replay itself may have caused.
"""
