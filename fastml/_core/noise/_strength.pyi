from fastml._core.reference._strength import sum_out_strength as sum_out_strength
