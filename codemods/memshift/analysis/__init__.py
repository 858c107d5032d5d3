"""Facts linked across units: allocator roles, and where headers and their sizes go."""
