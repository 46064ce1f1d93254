// Burns CPU in C++: a virtual call under std::sort on the main thread, and exceptions on a
// std::thread. Usage: shapes SECONDS, of processor time
#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <stdexcept>
#include <thread>
#include <vector>

static volatile long sink;

struct Shape {
    virtual ~Shape() = default;
    virtual long area(long scale) const = 0;
};

struct Square : Shape {
    __attribute__((noipa)) long area(long scale) const override
    {
        for (int i = 0; i < 20; i++)
            sink = sink + i;
        return scale * scale % 211;
    }
};

__attribute__((noipa)) void sort_by_area(const Shape &shape)
{
    std::vector<long> scales(200);
    std::generate(scales.begin(), scales.end(), [n = 0]() mutable { return n++; });
    std::sort(scales.begin(), scales.end(),
              [&](long a, long b) { return shape.area(a) < shape.area(b); });
}

__attribute__((noipa)) void work_then_throw()
{
    for (int i = 0; i < 20000; i++)
        sink = sink + i;
    throw std::runtime_error("expected");
}

int main(int argc, char **argv)
{
    std::clock_t end = CLOCKS_PER_SEC * (argc > 1 ? atoi(argv[1]) : 5);
    std::thread thrower([end] {
        while (std::clock() < end) {
            try {
                work_then_throw();
            } catch (const std::exception &) {
                sink = 0;
            }
        }
    });
    while (std::clock() < end)
        sort_by_area(Square());
    thrower.join();
}
