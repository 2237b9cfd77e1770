"""Turns mismatches and explanations into a result.

The `ledger` takes all that the comparisons find. `causes` joins what one refusal brought about, `findings` groups the
rest into differences, and `remedies` writes the rules that accept each. `forgiven` keeps what was explained,
and `strictness` counts the recorded values. `conclusion` draws the verdict.
"""
