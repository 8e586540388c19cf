"""Several raters' tags: `layouts` finds them in a table, and `decoding` checks and encodes them."""
