"""Who speaks when, in a recording, an archive or live.

The built-in network tells the voices apart, whichever backend a store has. That backend then names them.
"""
