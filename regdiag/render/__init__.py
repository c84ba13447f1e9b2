"""A Report as terminal text, a document or a picture. Nothing here computes a statistic."""
