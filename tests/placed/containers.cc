// Blocks that come by way of C++'s library. A comment at the end of a line names it.
#include <map>
#include <memory>
#include <string>
#include <vector>

struct alignas(128) Wide {
    char bytes[128];
};

__attribute__((noinline)) static void use(volatile void *byte, int times)
{
    for (int i = 0; i < times; i++)
        static_cast<void>(char{*static_cast<volatile char *>(byte)});
}

int main(int argc, char **)
{
    std::vector<int> grown;
    while (grown.size() < 100 * static_cast<size_t>(argc))
        grown.push_back(argc); // vector
    use(grown.data(), 10000);
    std::string text(100 * static_cast<size_t>(argc), 'x'); // string
    use(text.data(), 20000);
    std::map<int, int> map;
    use(&map[argc], 30000);               // map
    auto wide = std::make_unique<Wide>(); // aligned
    use(wide.get(), 40000);
    try {
        use(new char[static_cast<size_t>(argc) << 60], 1);
    } catch (const std::bad_alloc &) {
        use(wide.get(), 10000);
    }
    return 0;
}
