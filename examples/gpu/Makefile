# For the copy that scripts/gpu-example prepares, which adds migrated/ and runtime/.
CFLAGS = -std=c11 -O2 -Wall -Wextra -pedantic
NVCC = nvcc
NVCCFLAGS = -O2 -arch=native -Xcompiler -Wall,-Wextra
MEBIBYTES = 256

WITH_MIGRATED = -I. -Imigrated -Iruntime/include
MIGRATED_OBJECTS = migrated/wave.o memshift.o
HEADERS = $(wildcard *.h */*.h */*.cuh)
LIBRARIES = -lm -lpthread -ldl

cpu: original/mean migrated/mean
	original/mean
	migrated/mean

opencl: opencl/check
	opencl/check

cuda: cuda/check
	cuda/check

bench: bench/original bench/migrated
	@nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
	@echo 'Median milliseconds for $(MEBIBYTES) MiB'
	@echo '| Method | Allocate | Fill | First update | Next update | 10 kernels | Free | One use |'
	@echo '|---|---|---|---|---|---|---|---|'
	@bench/original $(MEBIBYTES)
	@bench/migrated $(MEBIBYTES)

original/mean: original/main.o original/wave.o
	$(CC) $^ -lm -o $@

migrated/mean: migrated/main.o $(MIGRATED_OBJECTS)
	$(CC) $^ $(LIBRARIES) -o $@

opencl/check: check.o opencl/device.o $(MIGRATED_OBJECTS)
	$(CC) $^ -lOpenCL $(LIBRARIES) -o $@

cuda/check: cuda/device.cu check.o $(MIGRATED_OBJECTS)
	$(NVCC) $(NVCCFLAGS) $(WITH_MIGRATED) $^ $(LIBRARIES) -o $@

bench/original: bench/timing.cu original/wave.o
	$(NVCC) $(NVCCFLAGS) -I. -Ioriginal $^ -lm -o $@

bench/migrated: bench/timing.cu $(MIGRATED_OBJECTS)
	$(NVCC) $(NVCCFLAGS) $(WITH_MIGRATED) -DMIGRATED $^ $(LIBRARIES) -o $@

memshift.o: runtime/src/memshift.c
	$(CC) $(CFLAGS) -Iruntime/include -c $< -o $@

original/%.o: original/%.c $(HEADERS)
	$(CC) $(CFLAGS) -c $< -o $@

%.o: %.c $(HEADERS)
	$(CC) $(CFLAGS) $(WITH_MIGRATED) -c $< -o $@

.PHONY: cpu opencl cuda bench
