"""From audio to the frames that a backend sees."""
