/* What opencl/device.c and cuda/device.cu each implement. A failure ends the program. */
#ifndef DEVICE_H
#define DEVICE_H

#ifdef __cplusplus
extern "C" {
#endif

#include "wave.h"

/* Chooses the USM heap's provider, so it comes before any wave_new. Returns the device's name. */
const char *device_open(void);
/* As wave_calibrate, by a kernel that is given the host's own pointer. */
void device_calibrate(Wave *wave);
void device_close(void);

#ifdef __cplusplus
}
#endif

#endif
