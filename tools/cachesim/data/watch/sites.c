#include "sites.h"

#include "../../../common/allocators.h"
#include "../../../common/user_code.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
    FRAMES_MAX = 32,
    FRAMES_CACHED = 1024,
    TAIL_CALLS_MAX = 4,
    INSTRUCTION_MAX_BYTES = 15,
    DIRECT_CALL_BYTES = 5,
};

/* The libraries' functions, where they are linked into the program. */
static const char *const library_functions[] = {
    "_[!Z]*",  "mmap*",    "mremap",         "str*dup",        "wcsdup", "*asprintf",
    "getline", "getdelim", "pthread_create", "allocate_stack", NULL};

/* Those of templates may have the program's own code inlined, so lines count for more. */
static const char *const template_functions[] = {
    "_ZNSt*", "_ZNKSt*", "_ZSt*", "_ZNS[abs]*", "_ZN9__gnu_cxx*", "_ZN5alloc*", "_ZN3std*", NULL};

/* What is known of one return address. */
struct frame {
    bool is_known;
    bool is_of_user, has_rule;
    bool has_place; /* or else `pc` only tells the function */
    sdbi_frame_rule rule;
    uint64_t pc;
    struct item *items[2]; /* of the heap, and of mappings */
};

static struct cached_frame {
    uint64_t return_address;
    struct frame *frame;
} cached_frames[FRAMES_CACHED];

void sites_forget_addresses(void)
{
    memset(cached_frames, 0, sizeof cached_frames);
}

static bool is_users_code(uint64_t pc)
{
    const sdbi_function *function = sdbi_function_at(pc);
    const char *symbol = function != NULL ? sdbi_function_symbol(function) : "";
    if (image_role(sdbi_image_at(pc)) != IMAGE_OF_PROGRAM || allocator_find(symbol) != NULL ||
        matches_any(symbol, library_functions))
        return false;
    const sdbi_source source = user_source_at(pc);
    return source.file != NULL ? !is_system_source(source)
                               : !matches_any(symbol, template_functions);
}

static bool read_word(uint64_t address, uint64_t *word)
{
    return sdbi_read(address, word, sizeof *word) == sizeof *word;
}

/* It lasts until the next call. */
static const sdbi_insn *decode(uint64_t address)
{
    uint8_t bytes[INSTRUCTION_MAX_BYTES];
    return sdbi_decode(address, bytes, sdbi_read(address, bytes, sizeof bytes));
}

/* The word that an indirect jump or call has a constant address for; or 0. */
static uint64_t find_link(const sdbi_insn *insn)
{
    sdbi_reg base;
    uint64_t link;
    return sdbi_insn_memory_count(insn) > 0 && sdbi_insn_plain_address(insn, 0, &base, &link) &&
                   base == SDBI_RIP
               ? link
               : 0;
}

static bool find_code(uint64_t address, sdbi_code *code)
{
    sdbi_image *image = sdbi_image_at(address);
    return image != NULL && sdbi_image_code(image, address, code);
}

/* Whether a function of the program's own starts there. */
static bool find_users_function(uint64_t address, sdbi_code *code)
{
    return find_code(address, code) && code->address == address && !code->is_stub &&
           is_users_code(address);
}

/* Where the direct call before the address has led; or 0. */
static uint64_t find_callee(uint64_t return_address)
{
    const sdbi_insn *insn = decode(return_address - DIRECT_CALL_BYTES);
    if (insn == NULL || sdbi_insn_kind(insn) != SDBI_KIND_CALL ||
        sdbi_insn_size(insn) != DIRECT_CALL_BYTES)
        return 0;
    uint64_t callee = sdbi_insn_target(insn);
    sdbi_code code;
    if (!find_code(callee, &code) || !code.is_stub)
        return callee;
    insn = decode(callee);
    if (insn != NULL && sdbi_insn_kind(insn) == SDBI_KIND_PLAIN) /* endbr64 */
        insn = decode(callee + sdbi_insn_size(insn));
    return insn != NULL && read_word(find_link(insn), &callee) ? callee : 0;
}

/* A function's jumps to the start of another. */
struct tail_calls {
    size_t count;
    uint64_t pc, target; /* of the last; the target is 0 if it goes by a link */
};

static bool starts_function(uint64_t address)
{
    sdbi_code code;
    return find_code(address, &code) && (code.is_stub || code.address == address) &&
           strstr(code.name, ".cold") == NULL;
}

static struct tail_calls find_tail_calls(sdbi_code function)
{
    struct tail_calls found = {0};
    const sdbi_insn *insn;
    for (uint64_t pc = function.address;
         pc - function.address < function.size && (insn = decode(pc)) != NULL;
         pc += sdbi_insn_size(insn)) {
        const uint64_t target = sdbi_insn_target(insn);
        const sdbi_kind kind = sdbi_insn_kind(insn);
        if ((kind == SDBI_KIND_JUMP || kind == SDBI_KIND_BRANCH) &&
            target - function.address >= function.size &&
            (target != 0 ? starts_function(target) : find_link(insn) != 0))
            found = (struct tail_calls){found.count + 1, pc, target};
    }
    return found;
}

/* The frame within was not the program's own. So if this one has called a function of the
 * program's, that has left by a jump. */
static void follow_tail_calls(struct frame *frame, uint64_t return_address)
{
    sdbi_code function;
    uint64_t callee = find_callee(return_address);
    for (size_t i = 0; i < TAIL_CALLS_MAX && find_users_function(callee, &function); i++) {
        const struct tail_calls calls = find_tail_calls(function);
        if (calls.count == 0)
            return;
        frame->is_of_user = true;
        frame->has_place = calls.count == 1;
        frame->pc = frame->has_place ? calls.pc : function.address;
        callee = frame->has_place ? calls.target : 0;
    }
}

static __attribute__((noinline)) struct frame *study_frame(uint64_t return_address)
{
    static sdbi_table *frames;
    if (frames == NULL)
        frames = sdbi_total_table(howmany(sizeof(struct frame), sizeof(uint64_t)), SDBI_MAX);
    const uint64_t pc = return_address - 1, key[] = {pc, (uintptr_t)sdbi_image_at(pc)};
    struct frame *frame = (struct frame *)sdbi_table_row(frames, key, sizeof key)->columns;
    if (frame->is_known)
        return frame;
    *frame = (struct frame){true, is_users_code(pc), .has_place = true, .pc = pc};
    follow_tail_calls(frame, return_address);
    frame->has_rule = !frame->is_of_user && sdbi_frame_rule_at(pc, &frame->rule);
    return frame;
}

static struct frame *find_frame(uint64_t return_address)
{
    struct cached_frame *cached = &cached_frames[return_address % FRAMES_CACHED];
    if (cached->return_address != return_address || cached->frame == NULL)
        *cached = (struct cached_frame){return_address, study_frame(return_address)};
    return cached->frame;
}

static bool leave_frame(const struct frame *frame, struct caller *at)
{
    const sdbi_frame_rule *rule = &frame->rule;
    at->rsp = (rule->base == SDBI_RSP ? at->rsp : at->rbp) + (uint64_t)rule->size;
    return frame->has_rule && read_word(at->rsp - sizeof at->pc, &at->pc) &&
           (rule->saved_rbp == 0 || read_word(at->rsp + (uint64_t)rule->saved_rbp, &at->rbp));
}

/* The libraries' own lines would mean little to a user, and take long to read. */
static __attribute__((noinline)) struct item *name_frame(enum item_kind kind,
                                                         const struct frame *frame)
{
    const char *verb = kind == ITEM_HEAP ? "allocated" : "mapped";
    const sdbi_image *image = sdbi_image_at(frame->pc);
    sdbi_function *function = sdbi_function_at(frame->pc);
    const char *name = function != NULL ? sdbi_function_name(function) : "",
               *in = function != NULL ? " in " : "";
    const sdbi_source source = frame->is_of_user ? user_source_at(frame->pc) : (sdbi_source){0};
    sdbi_code code;
    if (!frame->has_place && find_code(frame->pc, &code))
        return items_make(kind, image, 0, "%s in %s", verb, code.name);
    if (source.file != NULL)
        return items_make(kind, image, 0, "%s at %s:%u%s%s", verb, basename(source.file),
                          source.line, in, name);
    if (image == NULL)
        return items_make(kind, NULL, 0, "%s by generated code", verb);
    return items_make(kind, image, 0, "%s at %s+%#" PRIx64 "%s%s", verb,
                      basename(sdbi_image_path(image)), frame->pc - sdbi_image_bias(image), in,
                      name);
}

/* With no frame of the program's own, the innermost is taken. */
struct item *sites_find(enum item_kind kind, struct caller caller)
{
    struct frame *innermost = find_frame(caller.pc), *frame = innermost;
    for (size_t i = 0; !frame->is_of_user && i < FRAMES_MAX && leave_frame(frame, &caller); i++)
        frame = find_frame(caller.pc);
    if (!frame->is_of_user)
        frame = innermost;
    struct item **item = &frame->items[kind != ITEM_HEAP];
    if (*item == NULL)
        *item = name_frame(kind, frame);
    return *item;
}
