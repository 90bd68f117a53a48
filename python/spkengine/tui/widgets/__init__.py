"""What the pages are built from. A widget draws what it is given, and never calls the engine."""
