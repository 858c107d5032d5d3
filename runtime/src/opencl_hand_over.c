/* Giving part of the USM heap to OpenCL kernels and taking it back, under any of its providers. */

/* NULL if the provider is another. */
static const opencl_driver *opencl_in_use(void)
{
    const provider *chosen = LOAD_POINTER(chosen_provider);
    return chosen && is_opencl(chosen->name) ? chosen->driver : NULL;
}

static int opencl_hand_over(memshift_opencl_data *data, void *start, size_t size)
{
    const opencl_driver *cl = opencl_in_use();
    int32_t status = 0;
    *data = (memshift_opencl_data){NULL, 0, NULL};
    if (!cl)
        return OUR_CL_INVALID_CONTEXT;
    /* A buffer would take any memory, but the program is to behave alike on every device. */
    if (size && !usm_contains(start))
        return OUR_CL_INVALID_HOST_PTR;
    if (size && cl->sharing == OPENCL_BUFFERS)
        data->memshift_buffer = cl->clCreateBuffer(
            cl->context, OUR_CL_MEM_READ_WRITE | OUR_CL_MEM_USE_HOST_PTR, size, start, &status);
    data->memshift_start = size ? start : NULL;
    data->memshift_size = size;
    return status;
}

/* OpenCL has to be told of memory that a kernel reaches through a stored pointer. */
static int declare_svm_chunks(const opencl_driver *cl, void *kernel)
{
    size_t room = 0, count;
    void **starts = NULL;
    while ((count = list_chunks(starts, NULL, room)) > room) {
        free(starts);
        if (!(starts = malloc((room = count) * sizeof *starts)))
            return OUR_CL_OUT_OF_HOST_MEMORY;
    }
    int status = count ? cl->clSetKernelExecInfo(kernel, OUR_CL_KERNEL_EXEC_INFO_SVM_PTRS,
                                                 count * sizeof *starts, starts)
                       : 0;
    free(starts);
    return status;
}

static int opencl_set_arg(void *kernel, unsigned index, const memshift_opencl_data *data)
{
    const opencl_driver *cl = opencl_in_use();
    const uint32_t yes = 1;
    if (!cl)
        return OUR_CL_INVALID_CONTEXT;
    if (cl->sharing == OPENCL_BUFFERS)
        return cl->clSetKernelArg(kernel, index, sizeof(void *), &data->memshift_buffer);
    if (cl->sharing == OPENCL_SVM) {
        int status = declare_svm_chunks(cl, kernel);
        return status ? status : cl->clSetKernelArgSVMPointer(kernel, index, data->memshift_start);
    }
    int status = cl->clSetKernelExecInfo(kernel, OUR_CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL,
                                         sizeof yes, &yes);
    return status ? status : cl->clSetKernelArgMemPointerINTEL(kernel, index, data->memshift_start);
}

/* Only a map brings the host's memory up to date with a copy that the device may have made. */
static int update_from_buffer(const opencl_driver *cl, void *queue, void *buffer, size_t size)
{
    int32_t status;
    void *mapped =
        cl->clEnqueueMapBuffer(queue, buffer, true, OUR_CL_MAP_READ, 0, size, 0, NULL, NULL, &status);
    if (!status)
        status = cl->clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL);
    return status ? status : cl->clFinish(queue);
}

static int opencl_take_back(void *queue, memshift_opencl_data *data)
{
    const opencl_driver *cl = opencl_in_use();
    if (!cl)
        return OUR_CL_INVALID_CONTEXT;
    int status = cl->clFinish(queue);
    if (data->memshift_buffer) {
        if (!status)
            status = update_from_buffer(cl, queue, data->memshift_buffer, data->memshift_size);
        cl->clReleaseMemObject(data->memshift_buffer);
    }
    *data = (memshift_opencl_data){NULL, 0, NULL};
    return status;
}
