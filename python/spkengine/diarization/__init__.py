"""Who speaks when, in a recording or live."""
