"""Trains the network of the backend `compact`."""
