"""`--pack-local`: several OpenCL local buffers become one."""
