// Times each stage of a wave's life on the GPU, by each method, and prints rows of a table.
#include <algorithm>
#include <chrono>
#include <memory>
#include <vector>

#include "methods.cuh"
#include "compare.h"
#ifdef MIGRATED
#include "memshift.h"
#endif

constexpr int ROUNDS = 9, KERNELS_IN_A_BATCH = 10;

enum Stage { ALLOCATE, FILL, FIRST_UPDATE, NEXT_UPDATE, BATCH, FREE, ONE_USE, STAGES };

template <typename Work> static double milliseconds(Work work)
{
    auto start = std::chrono::steady_clock::now();
    work();
    auto end = std::chrono::steady_clock::now();
    return std::chrono::duration<double, std::milli>(end - start).count();
}

static std::vector<double> time_one_life(Method method, const Wave *expected, unsigned seed)
{
    std::vector<double> times(STAGES);
    std::unique_ptr<SharedWave> wave;
    times[ALLOCATE] = milliseconds([&] { wave.reset(new SharedWave(method, expected->count)); });
    times[FILL] = milliseconds([&] { wave_record(wave->host, seed); });
    times[FIRST_UPDATE] = milliseconds([&] { wave->update(1); });
    times[NEXT_UPDATE] = milliseconds([&] { wave->update(1); });
    times[BATCH] = milliseconds([&] { wave->update(KERNELS_IN_A_BATCH); });
    require_same_samples(wave->host, expected);
    times[FREE] = milliseconds([&] {
        wave.reset();
#ifdef MIGRATED
        memshift_usm_trim(); // or the next round could reuse the chunk, and skip registration
#endif
    });
    times[ONE_USE] = times[ALLOCATE] + times[FILL] + times[FIRST_UPDATE] + times[FREE];
    return times;
}

static void print_row(Method method, const Wave *expected, unsigned seed)
{
    time_one_life(method, expected, seed); // loads the kernel, and warms the driver up
    std::vector<std::vector<double>> rounds;
    for (int round = 0; round < ROUNDS; round++)
        rounds.push_back(time_one_life(method, expected, seed));

    printf("| %s |", method.name);
    for (int stage = 0; stage < STAGES; stage++) {
        std::sort(rounds.begin(), rounds.end(),
                  [=](const auto &a, const auto &b) { return a[stage] < b[stage]; });
        printf(" %.1f |", rounds[ROUNDS / 2][stage]);
    }
    printf("\n");
}

int main(int argc, char **argv)
{
    char *end = nullptr;
    long mebibytes = argc == 2 ? strtol(argv[1], &end, 10) : 0;
    REQUIRE(mebibytes > 0 && mebibytes <= 1 << 20 && !*end, "usage: %s MEBIBYTES", argv[0]);
#ifdef MIGRATED
    REQUIRE(memshift_use_provider("cuda-host") == 0, "%s", memshift_provider_error());
#endif
    REQUIRE_CUDA(cudaSetDevice(0));

    const unsigned seed = 1;
    Wave *expected = wave_new((mebibytes << 20) / sizeof(double));
    REQUIRE(expected, "no room for %ld MiB", mebibytes);
    wave_record(expected, seed);
    for (int pass = 0; pass < 2 + KERNELS_IN_A_BATCH; pass++)
        wave_calibrate(expected);

    for (Method method : METHODS)
        print_row(method, expected, seed);
    wave_free(expected);
}
