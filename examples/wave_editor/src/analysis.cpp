#include "wave.h"

namespace {

class Snapshot {
public:
    explicit Snapshot(const Wave *wave) : copy(DuplicateWave(wave)) {}
    ~Snapshot() { KillWave(copy); }
    Snapshot(const Snapshot &) = delete;
    Snapshot &operator=(const Snapshot &) = delete;

    double operator[](long point) const { return copy->wData[point]; }

private:
    Wave *copy;
};

} // namespace

void SmoothWave(Wave *wave)
{
    const Snapshot before(wave);

    for (long point = 1; point + 1 < wave->points; point++)
        wave->wData[point] = (before[point - 1] + 2 * before[point] + before[point + 1]) / 4;
}

double WaveSum(const Wave *wave)
{
    double sum = 0;

    for (long point = 0; point < wave->points; point++)
        sum += wave->wData[point];
    return sum;
}
