/* The profiles of Pin's kit: each key gets a small index, and that a set of counters. */
#ifndef SUPERDBI_PIN_PROFILE_H
#define SUPERDBI_PIN_PROFILE_H

#include "pin.H"

#include <array>
#include <deque>
#include <functional>

template <typename NUMBER, UINT32 COUNT> class COUNTER_ARRAY : public std::array<NUMBER, COUNT>
{
  public:
    COUNTER_ARRAY() : std::array<NUMBER, COUNT>()
    {
    }

    std::string str() const
    {
        std::string line;
        for (const NUMBER &number : *this)
            line += " " + decstr(number, 12);
        return line.erase(0, 1);
    }

    /* Whether each of the counters is. */
    bool operator<=(const COUNTER_ARRAY &other) const
    {
        return std::equal(this->begin(), this->end(), other.begin(), std::less_equal<NUMBER>());
    }
};

template <typename KEY, typename INDEX> class COMPRESSOR
{
  public:
    VOID SetKeyName(const std::string &name)
    {
        key_name = name;
    }

    /* Keys are numbered from 0, as they are first seen. */
    INDEX Map(KEY key)
    {
        return indices.emplace(key, static_cast<INDEX>(indices.size())).first->second;
    }

  protected:
    std::map<KEY, INDEX> indices;
    std::string key_name;
};

template <typename KEY, typename INDEX, typename COUNTER>
class COMPRESSOR_COUNTER : public COMPRESSOR<KEY, INDEX>
{
  public:
    explicit COMPRESSOR_COUNTER(UINT32 /* expected keys */ = 0)
    {
    }

    INDEX Map(KEY key)
    {
        const INDEX index = COMPRESSOR<KEY, INDEX>::Map(key);
        counters.resize(this->indices.size());
        return index;
    }

    /* clang-format off */
    VOID SetCounterName(const std::string &name)  { counter_name = name; }
    VOID SetThreshold(const COUNTER &least)       { threshold = least; }
    COUNTER &operator[](INDEX index)              { return counters[index]; }
    const COUNTER &operator[](INDEX index) const  { return counters[index]; }
    COUNTER &at(INDEX index)                      { return counters.at(index); }
    const COUNTER &at(INDEX index) const          { return counters.at(index); }
    /* clang-format on */

    /* The keys that reach the threshold, in the format that the kit's scripts read. */
    std::string StringLong() const
    {
        std::string rows;
        size_t count = 0;
        for (const auto &entry : this->indices) {
            if (!(threshold <= counters[entry.second]))
                continue;
            rows += hexstr(entry.first, 8) + ": " + counters[entry.second].str() + "\n";
            count++;
        }
        return "NumItems " + decstr(count) + "\nDATA:START\n#  counters\n# " + this->key_name +
               ": " + counter_name + "\n" + rows + "DATA:END\n";
    }

  private:
    std::deque<COUNTER> counters; /* they stay in place, since tools keep their addresses */
    std::string counter_name;
    COUNTER threshold{};
};

#define PROFILE(count) COMPRESSOR_COUNTER<ADDRINT, UINT32, COUNTER_ARRAY<UINT32, (count)>>

#endif
