/* Most files that include the driver's header want only the runtime. */
#include "memshift_gpu_runtime.h"
