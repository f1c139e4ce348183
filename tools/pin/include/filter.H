/* Knobs that choose the code to instrument: -filter_rtn NAME and -filter_no_shared_libs. */
#ifndef SUPERDBI_PIN_FILTER_H
#define SUPERDBI_PIN_FILTER_H

#include "pin.H"

namespace INSTLIB
{

class FILTER_RTN
{
  public:
    explicit FILTER_RTN(const std::string &prefix = "", const std::string &family = "pintool")
        : names(KNOB_MODE_APPEND, family, prefix + "filter_rtn", "",
                "instrument only this routine; may be repeated")
    {
    }

    static VOID Activate()
    {
        PIN_InitSymbols();
    }

    BOOL SelectRtn(RTN routine) const
    {
        bool is_named = false;
        for (UINT32 i = 0; i < names.NumberOfValues(); i++)
            is_named |= RTN_Valid(routine) && RTN_Name(routine) == names.Value(i);
        return is_named || names.NumberOfValues() == 0;
    }

    BOOL SelectTrace(TRACE trace) const
    {
        return SelectRtn(TRACE_Rtn(trace));
    }

  private:
    KNOB<std::string> names;
};

class FILTER_LIB
{
  public:
    explicit FILTER_LIB(const std::string &prefix = "", const std::string &family = "pintool")
        : wants_only_main(KNOB_MODE_WRITEONCE, family, prefix + "filter_no_shared_libs", "0",
                          "instrument only the main executable")
    {
    }

    static VOID Activate()
    {
    }

    BOOL SelectTrace(TRACE trace) const
    {
        IMG image = IMG_FindByAddress(TRACE_Address(trace));
        return !wants_only_main.Value() || (IMG_Valid(image) && IMG_IsMainExecutable(image));
    }

  private:
    KNOB<BOOL> wants_only_main;
};

class FILTER : private FILTER_RTN, private FILTER_LIB
{
  public:
    explicit FILTER(const std::string &prefix = "", const std::string &family = "pintool")
        : FILTER_RTN(prefix, family), FILTER_LIB(prefix, family)
    {
    }

    using FILTER_RTN::Activate;

    BOOL SelectTrace(TRACE trace) const
    {
        return FILTER_RTN::SelectTrace(trace) && FILTER_LIB::SelectTrace(trace);
    }
};

} // namespace INSTLIB

#endif
