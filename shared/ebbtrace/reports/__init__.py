"""A device's report, from its vector to the shares that it sends, and the servers' check of them.

Devices run this too, so it imports nothing of ebbtrace, and its modules import each other by
relative names.
"""
