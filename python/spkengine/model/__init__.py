"""Models: what they are made of, their files, and scoring with them."""
