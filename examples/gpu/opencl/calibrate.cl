#pragma OPENCL EXTENSION cl_khr_fp64 : enable

/* The migrated Wave. It is repeated here because its pointer needs an address space. */
typedef struct {
    double gain;
    double offset;
    long count;
    global double *samples;
} Wave;

static void calibrate_samples(global const Wave *wave, global double *samples)
{
    for (long i = get_global_id(0); i < wave->count; i += get_global_size(0))
        samples[i] = fma(wave->gain, samples[i], wave->offset);
}

kernel void calibrate(global const Wave *wave) { calibrate_samples(wave, wave->samples); }

/* For a device that does not share the host's addresses. */
kernel void calibrate_apart(global const Wave *wave, global double *samples)
{
    calibrate_samples(wave, samples);
}
