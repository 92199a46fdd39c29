"""Local descriptors from a vision transformer. Its libraries are an extra, and are loaded only when it runs."""
