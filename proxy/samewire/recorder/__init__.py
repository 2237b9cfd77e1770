"""Turns live traffic into a capture. Whatever fails, traffic goes on and nothing plain is written.

This is the core, which does not import mitmproxy. A source of traffic, such as `proxy/`, makes plain events and hands
them to an `ExchangeWriter`. From there they wait in the `RedactionQueue`, pass the vault, and go to the `Journal`.
"""
