"""A small shop, and a tour that records it and catches its regressions."""
