"""Making models from folders of speakers."""
