#pragma OPENCL EXTENSION cl_khr_fp64 : enable

/* The migrated Wave. It is repeated here because its pointer needs an address space. */
typedef struct {
    double gain;
    double offset;
    long count;
    global double *samples;
} Wave;

kernel void calibrate(global const Wave *wave)
{
    for (long i = get_global_id(0); i < wave->count; i += get_global_size(0))
        wave->samples[i] = fma(wave->gain, wave->samples[i], wave->offset);
}
