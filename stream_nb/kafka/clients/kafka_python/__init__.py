"""The adapter for kafka-python.

The library's public calls can block for ever, run rebalance callbacks on its network thread and
refuse some valid messages. So this package uses parts beneath them, the dependency has an upper
bound, and the contract tests cover each such use.
"""
