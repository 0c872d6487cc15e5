"""The page record: what a document claims. `record` has the types, `reader` the way in."""
