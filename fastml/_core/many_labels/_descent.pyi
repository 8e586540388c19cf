from fastml._core.reference._descent import fit_blocks as fit_blocks
