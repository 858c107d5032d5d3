/* The files that each driver may be in, newest first. */
#if defined(_WIN32)
#define CUDA_DRIVERS "nvcuda.dll"
#define HIP_DRIVERS "amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"
#define OPENCL_DRIVERS "OpenCL.dll"
#else
#define CUDA_DRIVERS "libcuda.so.1"
#define HIP_DRIVERS "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"
#ifdef __APPLE__
#define OPENCL_DRIVERS "/System/Library/Frameworks/OpenCL.framework/OpenCL"
#else
#define OPENCL_DRIVERS "libOpenCL.so.1"
#endif
#endif
