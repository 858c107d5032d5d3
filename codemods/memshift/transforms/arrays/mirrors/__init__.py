"""Python that mirrors the C, or holds its kernels, follows the change."""
