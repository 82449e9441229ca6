"""The codebook: reading it, its notation, and drafting one."""
