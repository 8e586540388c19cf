from fastml._core.reference._link import link_step as link_step
