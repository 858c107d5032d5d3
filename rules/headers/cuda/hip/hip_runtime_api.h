#include "../memshift_gpu_runtime.h"
