// Exceptions through destructors, virtual calls, nested handlers and a rethrow.
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace
{
struct Step {
    virtual ~Step() = default;
    virtual int run(int value) const = 0;
};

struct Checks : Step {
    int run(int value) const override
    {
        if (value % 3 == 0)
            throw std::runtime_error("multiple of three: " + std::to_string(value));
        return value;
    }
};

class Indexes : public Step
{
    std::vector<int> values{1, 2, 3, 4};

    int run(int value) const override
    {
        return values.at(value);
    }
};

struct Guard {
    ~Guard()
    {
        std::puts("left");
    }
};

__attribute__((noinline)) int guarded(const Step &step, int value)
{
    Guard guard;
    try {
        return step.run(value);
    } catch (const std::out_of_range &) {
        if (value == 5)
            throw;
        return -1;
    }
}
} // namespace

int main()
{
    std::unique_ptr<Step> steps[] = {std::make_unique<Checks>(), std::make_unique<Indexes>()};
    for (int value = 0; value < 7; value++) {
        for (const auto &step : steps) {
            try {
                std::printf("%d\n", guarded(*step, value));
            } catch (const std::exception &error) {
                std::puts(error.what());
            }
        }
    }
}
