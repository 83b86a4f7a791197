"""Raw rows as floats that fall in levels (bins, categories and gaps), which can be named and sampled."""
