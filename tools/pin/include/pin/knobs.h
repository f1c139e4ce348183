/* A tool's options. */
#ifndef SUPERDBI_PIN_KNOBS_H
#define SUPERDBI_PIN_KNOBS_H

#include "types.h"

#include <deque>
#include <limits>
#include <type_traits>

namespace LEVEL_BASE
{

/* A knob takes it as LOW:HIGH. */
struct ADDRESS_RANGE {
    ADDRINT _low, _high;

    ADDRESS_RANGE(ADDRINT low = 0, ADDRINT high = 0) : _low(low), _high(high)
    {
    }

    BOOL Valid() const
    {
        return _low <= _high;
    }

    /* The least that holds both. */
    ADDRESS_RANGE operator+(const ADDRESS_RANGE &other) const
    {
        return {_low < other._low ? _low : other._low, _high > other._high ? _high : other._high};
    }
};

} // namespace LEVEL_BASE

namespace superdbi_pin
{

/* These return false if the text is no such value. */
bool parse_whole(const std::string &text, int64_t least, uint64_t most, uint64_t &bits);
bool parse_knob(const std::string &text, std::string &value);
bool parse_knob(const std::string &text, bool &value);
bool parse_knob(const std::string &text, double &value);
bool parse_knob(const std::string &text, float &value);
bool parse_knob(const std::string &text, LEVEL_BASE::ADDRESS_RANGE &value);

template <typename Whole>
typename std::enable_if<std::is_integral<Whole>::value, bool>::type
parse_knob(const std::string &text, Whole &value)
{
    /* Tools write -1 for the largest unsigned number. */
    typedef typename std::make_signed<Whole>::type Signed;
    uint64_t bits = 0;
    bool is_good = parse_whole(text, std::numeric_limits<Signed>::min(),
                               std::numeric_limits<Whole>::max(), bits);
    value = static_cast<Whole>(bits);
    return is_good;
}

[[noreturn]] void refuse_knob(const std::string &name, const std::string &complaint);

} // namespace superdbi_pin

namespace LEVEL_BASE
{

enum KNOB_MODE {
    KNOB_MODE_INVALID,
    KNOB_MODE_COMMENT,
    KNOB_MODE_WRITEONCE,
    KNOB_MODE_OVERWRITE,
    KNOB_MODE_ACCUMULATE,
    KNOB_MODE_APPEND,
    KNOB_MODE_LAST,
};

class KNOB_BASE
{
  public:
    KNOB_BASE(const std::string &prefix, const std::string &name, const std::string &family,
              const std::string &initial, const std::string &purpose, KNOB_MODE mode);
    KNOB_BASE(const KNOB_BASE &) = delete;
    KNOB_BASE &operator=(const KNOB_BASE &) = delete;
    virtual ~KNOB_BASE();

    const std::string &Name() const;
    const std::string &Family() const;
    const std::string &Default() const;
    const std::string &Purpose() const;
    std::string Cmd() const;
    KNOB_MODE Mode() const;
    BOOL SetByUser() const;
    BOOL Enabled() const;
    VOID Disable();
    VOID Enable();
    UINT32 NumberOfValues() const;
    const std::string &ValueString(UINT32 index = 0) const;

    /* Returns false if the text is no value of its type. */
    BOOL AddValue(const std::string &text);

    static KNOB_BASE *FindKnob(const std::string &name);
    static KNOB_BASE *FindEnabledKnob(const std::string &name);
    static UINT32 NumberOfKnobs();
    static VOID DisableKnob(const std::string &name);
    static VOID EnableKnob(const std::string &name);
    static VOID DisableKnobFamily(const std::string &family);
    static VOID EnableKnobFamily(const std::string &family);
    static std::string StringKnobSummary();
    static std::string StringLongAll();

    /* For PIN_Init. Returns false if the words ask for help, and ends the tool if they are wrong.
     */
    static BOOL ReadWords(char *const *words, char *const *end);

  private:
    virtual BOOL IsSwitch() const = 0;
    virtual BOOL Take(const std::string &text) = 0;
    VOID TakeFromUser(const std::string &text);

    std::string name_, family_, default_, purpose_;
    std::deque<std::string> texts_;
    KNOB_MODE mode_;
    BOOL is_set_by_user_ = false, is_enabled_ = true;
};

template <typename TYPE> class KNOB : public KNOB_BASE
{
  public:
    KNOB(KNOB_MODE mode, const std::string &family, const std::string &name,
         const std::string &initial, const std::string &purpose, const std::string &prefix = "")
        : KNOB_BASE(prefix, name, family, initial, purpose, mode), first_()
    {
        if (mode != KNOB_MODE_APPEND && !initial.empty() &&
            !superdbi_pin::parse_knob(initial, first_))
            superdbi_pin::refuse_knob(name, "has the default '" + initial + "', of another type");
    }

    const TYPE &Value() const
    {
        return first_;
    }

    const TYPE &Value(UINT32 index) const
    {
        if (index > 0 && index >= appended_.size())
            superdbi_pin::refuse_knob(Name(), "has no value " + std::to_string(index));
        return index > 0 ? appended_[index] : first_;
    }

    operator const TYPE &() const
    {
        return first_;
    }

  private:
    BOOL IsSwitch() const override
    {
        return std::is_same<TYPE, bool>::value;
    }

    BOOL Take(const std::string &text) override
    {
        TYPE value = TYPE();
        if (!superdbi_pin::parse_knob(text, value))
            return false;
        if (Mode() == KNOB_MODE_APPEND)
            appended_.push_back(value);
        first_ = Mode() == KNOB_MODE_APPEND       ? appended_.front()
                 : Mode() == KNOB_MODE_ACCUMULATE ? static_cast<TYPE>(first_ + value)
                                                  : value;
        return true;
    }

    TYPE first_;
    std::deque<TYPE> appended_;
};

/* A heading in the summary. */
class KNOB_COMMENT : public KNOB<std::string>
{
  public:
    KNOB_COMMENT(const std::string &family, const std::string &purpose)
        : KNOB(KNOB_MODE_COMMENT, family, "", "", purpose)
    {
    }
};

} // namespace LEVEL_BASE

#endif
