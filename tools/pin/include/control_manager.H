/* The controller of Pin's kit: it tells a tool when to start and stop, by -skip, -length, -control
 * and their kin. An event comes just before the instruction at which it is due. */
#ifndef SUPERDBI_PIN_CONTROL_MANAGER_H
#define SUPERDBI_PIN_CONTROL_MANAGER_H

#include "pin.H"
#include "pin/control_chains.h"

/* Tools count on getting this with it. */
using namespace std;

namespace CONTROLLER
{

/* clang-format off */
enum EVENT_TYPE {
    EVENT_INVALID, EVENT_PRECOND, EVENT_START, EVENT_STOP, EVENT_THREADID,
    EVENT_WARMUP_START, EVENT_WARMUP_STOP, EVENT_PROLOG_START, EVENT_PROLOG_STOP,
    EVENT_EPILOG_START, EVENT_EPILOG_STOP, EVENT_STATS_RESET, EVENT_STATS_EMIT, EVENT_STATS_EMIT_RESET,
    EVENT_USER_0, EVENT_USER_1, EVENT_USER_2, EVENT_USER_3, EVENT_USER_4,
    EVENT_USER_5, EVENT_USER_6, EVENT_USER_7, EVENT_USER_8, EVENT_USER_9
};
/* clang-format on */

typedef VOID (*CONTROL_HANDLER)(EVENT_TYPE event, VOID *value, CONTEXT *context, VOID *pc,
                                THREADID thread, BOOL is_for_all);

class CONTROL_MANAGER
{
  public:
    explicit CONTROL_MANAGER(const string &prefix = "", const string &family = "pintool:control",
                             const string &purpose = "When the tool starts and stops")
        : comment(family, purpose), controls(KNOB_MODE_APPEND, family, prefix + "control", "",
                                             "a chain of EVENT:ALARM:VALUE"),
          skip(KNOB_MODE_WRITEONCE, family, prefix + "skip", "", "start after N instructions"),
          length(KNOB_MODE_WRITEONCE, family, prefix + "length", "", "stop N instructions later"),
          start_addresses(KNOB_MODE_APPEND, family, prefix + "start_address", "", "start there"),
          stop_addresses(KNOB_MODE_APPEND, family, prefix + "stop_address", "", "stop there"),
          start_marks(KNOB_MODE_APPEND, family, prefix + "start_ssc_mark", "",
                      "start at that mark"),
          stop_marks(KNOB_MODE_APPEND, family, prefix + "stop_ssc_mark", "", "stop at that mark"),
          starts_by_default(KNOB_MODE_WRITEONCE, family, prefix + "controller-default-start", "1",
                            "with no other start, start each thread at once")
    {
    }

    VOID RegisterHandler(CONTROL_HANDLER handler, VOID *value, BOOL wants_context = FALSE)
    {
        handlers.emplace_back(handler, value);
        passes_context |= wants_context;
    }

    VOID Activate()
    {
        const string then = length.Value().empty() ? "" : ",stop:icount:" + length.Value();
        add_chains("start:icount:", skip, then);
        add_chains("start:address:", start_addresses, then);
        add_chains("start:ssc:", start_marks, then);
        if (chains.empty())
            add_chains("stop:icount:", length, "");
        add_chains("stop:address:", stop_addresses, "");
        add_chains("stop:ssc:", stop_marks, "");
        add_chains("", controls, "");
        if (!HasStartEvent() && starts_by_default.Value())
            PIN_AddThreadStartFunction(start_at_once, this);
        if (chains.empty())
            return;
        PIN_InitSymbols();
        IMG_AddInstrumentFunction(find_addresses, this);
        TRACE_AddInstrumentFunction(instrument, this);
    }

    BOOL HasStartEvent() const
    {
        return has_start;
    }

    static UINT32 GetInsOrder()
    {
        return CALL_ORDER_FIRST;
    }

    EVENT_TYPE AddEvent(const string &name)
    {
        ASSERT(events.size() <= EVENT_USER_9, "a tool may add ten events");
        events.push_back(name);
        return static_cast<EVENT_TYPE>(events.size() - 1);
    }

    string EventToString(EVENT_TYPE event) const
    {
        return events.at(event);
    }

    EVENT_TYPE EventStringToType(const string &name) const
    {
        const auto found = find(events.begin(), events.end(), name);
        return static_cast<EVENT_TYPE>(found != events.end() ? found - events.begin() : 0);
    }

  private:
    typedef superdbi_pin::control::Chain Chain;
    typedef superdbi_pin::control::Place Place;
    typedef superdbi_pin::control::Step Step;

    /* How many instructions a thread has begun, and from which one on its chains need a look. */
    struct Clock {
        UINT64 begun, due;
    };

    struct Moment {
        THREADID thread;
        VOID *pc;
        CONTEXT *context;
    };

    VOID add_chains(const string &before, const KNOB<string> &knob, const string &after)
    {
        for (UINT32 i = 0; i < knob.NumberOfValues(); i++) {
            if (knob.Value(i).empty())
                continue;
            chains.push_back(superdbi_pin::control::parse_chain(
                string(before).append(knob.Value(i)).append(after), events));
            for (const Step &step : chains.back().steps) {
                has_start |= step.event == EVENT_START;
                counts |= step.alarm == Step::ICOUNT;
            }
        }
    }

    VOID tell(size_t event, const Moment &moment, bool is_for_all) const
    {
        for (size_t i = 0; event != EVENT_PRECOND && i < handlers.size(); i++)
            handlers[i].first(static_cast<EVENT_TYPE>(event), handlers[i].second, moment.context,
                              moment.pc, moment.thread, is_for_all);
    }

    static VOID start_at_once(THREADID thread, CONTEXT *context, INT32, VOID *self)
    {
        VOID *pc = Addrint2VoidStar(PIN_GetContextReg(context, REG_INST_PTR));
        static_cast<CONTROL_MANAGER *>(self)->tell(EVENT_START, {thread, pc, context}, false);
    }

    /* NULL if the chain has none for the thread. */
    static const Step *next_step(const Chain &chain, THREADID thread)
    {
        const Place &place = chain.places[thread];
        const Step &step = chain.steps[place.step];
        const bool applies = step.thread == INVALID_THREADID || step.thread == thread;
        return applies && place.rounds < chain.rounds ? &step : nullptr;
    }

    VOID pass(Chain &chain, const Moment &moment)
    {
        const Place from = chain.places[moment.thread];
        const Step &step = chain.steps[from.step];
        const size_t next = (from.step + 1) % chain.steps.size();
        const THREADID end = step.is_for_all ? PIN_MAX_THREADS : moment.thread + 1;
        for (THREADID each = step.is_for_all ? 0 : moment.thread; each < end; each++) {
            const UINT64 completed = clocks[each].begun - (counts && each == moment.thread);
            chain.places[each] = {next, completed, 0, from.rounds + (next == 0)};
            clocks[each].due = 0;
        }
        tell(step.event, moment, step.is_for_all);
    }

    static ADDRINT tick(Clock *all, THREADID thread)
    {
        return all[thread].begun++ >= all[thread].due;
    }

    static VOID on_due(CONTROL_MANAGER *self, THREADID thread, VOID *pc, CONTEXT *context)
    {
        UINT64 due = UINT64_MAX;
        for (Chain &chain : self->chains) {
            const Step *step = nullptr;
            while ((step = next_step(chain, thread)) != nullptr && step->alarm == Step::ICOUNT) {
                const UINT64 own = chain.places[thread].since + step->number;
                if (own >= self->clocks[thread].begun) {
                    due = min(due, own);
                    break;
                }
                self->pass(chain, {thread, pc, context});
            }
        }
        self->clocks[thread].due = due;
    }

    static bool lies_at(const Step &step, ADDRINT address)
    {
        if (step.alarm == Step::ADDRESS)
            return step.name.empty()
                       ? step.number == address
                       : count(step.addresses.begin(), step.addresses.end(), address) > 0;
        /* A mark is `mov ebx, MARK`, and then a nop with the prefixes 0x64 and 0x67. */
        UINT64 bytes = 0;
        return step.alarm == Step::SSC &&
               PIN_SafeCopy(&bytes, Addrint2VoidStar(address - 5), sizeof bytes) == sizeof bytes &&
               bytes == (0x90676400000000bb | step.number << 8);
    }

    static VOID on_place(CONTROL_MANAGER *self, THREADID thread, VOID *pc, CONTEXT *context)
    {
        for (Chain &chain : self->chains) {
            const Step *step = next_step(chain, thread);
            if (step != nullptr && lies_at(*step, VoidStar2Addrint(pc)) &&
                ++chain.places[thread].hits >= step->times)
                self->pass(chain, {thread, pc, context});
        }
        if (self->counts)
            on_due(self, thread, pc, context);
    }

    static VOID find_address(IMG image, Step &step)
    {
        const string &path = IMG_Name(image);
        RTN routine = RTN_FindByName(image, step.name.c_str());
        if (path == step.name || path.substr(path.rfind('/') + 1) == step.name)
            step.addresses.push_back(IMG_LowAddress(image) + step.number);
        else if (RTN_Valid(routine))
            step.addresses.push_back(RTN_Address(routine) + step.number);
    }

    static VOID find_addresses(IMG image, VOID *self)
    {
        for (Chain &chain : static_cast<CONTROL_MANAGER *>(self)->chains) {
            for (Step &step : chain.steps) {
                if (!step.name.empty())
                    find_address(image, step);
            }
        }
    }

    bool has_step_at(INS ins) const
    {
        for (const Chain &chain : chains) {
            for (const Step &step : chain.steps) {
                if ((step.alarm != Step::SSC || INS_Size(ins) == 3) &&
                    lies_at(step, INS_Address(ins)))
                    return true;
            }
        }
        return false;
    }

    template <typename Insert> VOID insert(Insert call, INS ins, AFUNPTR routine)
    {
        if (passes_context)
            call(ins, IPOINT_BEFORE, routine, IARG_CALL_ORDER, CALL_ORDER_FIRST, IARG_PTR, this,
                 IARG_THREAD_ID, IARG_INST_PTR, IARG_CONST_CONTEXT, IARG_END);
        else
            call(ins, IPOINT_BEFORE, routine, IARG_CALL_ORDER, CALL_ORDER_FIRST, IARG_PTR, this,
                 IARG_THREAD_ID, IARG_INST_PTR, IARG_PTR, nullptr, IARG_END);
    }

    VOID instrument_instruction(INS ins)
    {
        if (counts) {
            INS_InsertIfCall(ins, IPOINT_BEFORE, reinterpret_cast<AFUNPTR>(tick), IARG_CALL_ORDER,
                             CALL_ORDER_FIRST, IARG_PTR, clocks.data(), IARG_THREAD_ID, IARG_END);
            insert(INS_InsertThenCall, ins, reinterpret_cast<AFUNPTR>(on_due));
        }
        if (has_step_at(ins))
            insert(INS_InsertCall, ins, reinterpret_cast<AFUNPTR>(on_place));
    }

    static VOID instrument(TRACE trace, VOID *self)
    {
        for (BBL block = TRACE_BblHead(trace); BBL_Valid(block); block = BBL_Next(block)) {
            for (INS ins = BBL_InsHead(block); INS_Valid(ins); ins = INS_Next(ins))
                static_cast<CONTROL_MANAGER *>(self)->instrument_instruction(ins);
        }
    }

    KNOB_COMMENT comment;
    KNOB<string> controls, skip, length, start_addresses, stop_addresses, start_marks, stop_marks;
    KNOB<BOOL> starts_by_default;
    vector<string> events = superdbi_pin::control::split(
        "invalid precond start stop threadid warmup-start warmup-stop prolog-start prolog-stop "
        "epilog-start epilog-stop stats-reset stats-emit stats-emit-reset",
        ' ');
    vector<pair<CONTROL_HANDLER, VOID *>> handlers;
    vector<Chain> chains;
    vector<Clock> clocks = vector<Clock>(PIN_MAX_THREADS);
    bool passes_context = false, has_start = false, counts = false;
};

} // namespace CONTROLLER

#endif
