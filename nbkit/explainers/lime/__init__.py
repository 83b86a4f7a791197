"""LIME: samples around a row, and the linear surrogates fitted to them."""
