// Long names, two callers of one function, and source that could be taken for markup. It is built
// without optimisation.
#include <cstdio>
#include <map>
#include <string>
#include <vector>

using Index = std::map<std::string, std::vector<std::pair<std::string, long>>>;

static int table[1 << 20];

static int look_up(unsigned at)
{
    return table[at % (1 << 20)]; // </script><img src=x onerror=alert(1)>
}

static long scattered()
{
    long sum = 0;
    for (unsigned i = 0, x = 1; i < 300000; i++)
        sum += look_up((x = x * 1664525 + 1013904223) >> 8);
    return sum;
}

static long nearby()
{
    long sum = 0;
    for (unsigned i = 0; i < 400000; i++)
        sum += look_up(i % 1024);
    return sum;
}

int main()
{
    Index index;
    table[0] = 1;
    for (long i = 0; i < 3000; i++)
        index[std::to_string(i * 7919 % 1009)].emplace_back("word", i);
    std::printf("%ld\n", scattered() + nearby() + static_cast<long>(index.size()));
}
