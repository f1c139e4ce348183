/* The language of -control. A chain is a list of steps, such as start:icount:100,stop:address:f. */
#ifndef SUPERDBI_PIN_CONTROL_CHAINS_H
#define SUPERDBI_PIN_CONTROL_CHAINS_H

#include "text.h"
#include "threads.h"

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <vector>

namespace superdbi_pin
{
namespace control
{

using namespace LEVEL_BASE;

struct Step {
    enum Alarm {
        ICOUNT,
        ADDRESS,
        SSC
    };

    size_t event; /* its place in the list of names */
    Alarm alarm;
    std::string name; /* of a symbol or an image, to which `number` is added */
    UINT64 number, times;
    THREADID thread; /* the only one that it applies to; or INVALID_THREADID */
    bool is_for_all;
    std::vector<ADDRINT> addresses;
};

/* Where a thread stands in a chain. */
struct Place {
    size_t step;
    UINT64 since, hits, rounds; /* `since` is the thread's count when it came to the step */
};

struct Chain {
    std::vector<Step> steps;
    UINT64 rounds;
    std::vector<Place> places; /* by thread */
};

[[noreturn]] inline void refuse(const std::string &text, const std::string &reason)
{
    PIN_ERROR("the control '" + text + "' " + reason);
}

inline std::vector<std::string> split(const std::string &text, char separator)
{
    std::vector<std::string> words;
    std::istringstream stream(text);
    for (std::string word; std::getline(stream, word, separator);)
        words.push_back(word);
    return words;
}

inline UINT64 parse_number(const std::string &text, const std::string &word, int base)
{
    char *end = nullptr;
    const UINT64 number = strtoull(word.c_str(), &end, word.rfind("0x", 0) == 0 ? 16 : base);
    if (word.empty() || word[0] == '-' || *end != '\0' || number == UINT64_MAX)
        refuse(text, "has '" + word + "' where a number belongs");
    return number;
}

inline void parse_address(const std::string &text, const std::string &word, Step &step)
{
    const size_t plus = word.rfind("+0x");
    if (word.rfind("0x", 0) == 0)
        step.number = parse_number(text, word, 16);
    else
        step.name = word.substr(0, plus);
    if (plus != std::string::npos)
        step.number = parse_number(text, word.substr(plus + 1), 16);
}

inline void parse_option(const std::string &text, const std::string &word, Step &step)
{
    if (word == "bcast")
        step.is_for_all = true;
    else if (word.rfind("tid", 0) == 0)
        step.thread = static_cast<THREADID>(parse_number(text, word.substr(3), 10));
    else if (word.rfind("count", 0) == 0 && step.alarm != Step::ICOUNT)
        step.times = parse_number(text, word.substr(5), 10);
    else
        refuse(text, "has '" + word + "'; a step may end in tidN, bcast, or countN for a place");
}

inline Step parse_step(const std::string &text, const std::vector<std::string> &events)
{
    const std::vector<std::string> words = split(text, ':');
    if (words.size() < 3)
        refuse(text, "is not EVENT:ALARM:VALUE, nor a last `repeat`");
    Step step = {};
    step.event = std::find(events.begin(), events.end(), words[0]) - events.begin();
    step.times = 1;
    step.thread = INVALID_THREADID;
    if (step.event == events.size())
        refuse(text, "names no event");
    if (words[1] == "address") {
        step.alarm = Step::ADDRESS;
        parse_address(text, words[2], step);
    } else if (words[1] == "icount" || words[1] == "ssc") {
        step.alarm = words[1] == "ssc" ? Step::SSC : Step::ICOUNT;
        step.number = parse_number(text, words[2], step.alarm == Step::SSC ? 16 : 10);
    } else {
        refuse(text, "has an alarm that superdbi lacks; it has icount, address and ssc");
    }
    for (size_t i = 3; i < words.size(); i++)
        parse_option(text, words[i], step);
    return step;
}

inline Chain parse_chain(const std::string &text, const std::vector<std::string> &events)
{
    Chain chain = {{}, 1, std::vector<Place>(PIN_MAX_THREADS)};
    std::vector<std::string> parts = split(text, ',');
    if (parts.size() > 1 && parts.back().rfind("repeat", 0) == 0) {
        chain.rounds =
            parts.back() == "repeat" ? UINT64_MAX : parse_number(text, parts.back().substr(7), 10);
        parts.pop_back();
    }
    bool takes_time = false;
    for (const std::string &part : parts) {
        chain.steps.push_back(parse_step(part, events));
        takes_time |= chain.steps.back().alarm != Step::ICOUNT || chain.steps.back().number > 0;
    }
    if (parts.empty() || (chain.rounds > 1 && !takes_time))
        refuse(text, "has no step that waits for anything");
    return chain;
}

} // namespace control
} // namespace superdbi_pin

#endif
