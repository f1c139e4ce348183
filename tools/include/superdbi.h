/* The interface between superdbi and a tool, in C or C++. docs/writing-tools.md is its tutorial.
 *
 * A tool is a map and a reduce. Its `instrument` callbacks look at the program's code, and put
 * actions at points in it. The actions fill the result of the slice that runs the code: a state
 * of fixed size, tables, and data of any length. `reduce` folds those results into a total, in
 * slice order and in another process. `report` describes the total.
 *
 * A slice may run twice or be dropped, so a tool's globals are caches only. Under `-sp 0` the run
 * is one slice, and `reduce` and `report` run in its lane, with the globals as it left them.
 *
 * A call that breaks a rule given here ends the tool with a message that names the rule.
 */
#ifndef SUPERDBI_H
#define SUPERDBI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* superdbi refuses a tool that was built for another version. Additions do not change it. */
#define SDBI_API_VERSION 1

#define SDBI_PUBLIC __attribute__((visibility("default")))

/* ---- Images, functions and source lines. These, and their strings, last as long as the lane. */

typedef struct sdbi_image sdbi_image; /* an ELF file that the program has mapped */
typedef struct sdbi_function sdbi_function;

typedef struct sdbi_source {
    const char *file; /* NULL without debug information */
    unsigned line, column;
} sdbi_source;

/* What lies at an address of the program now, or NULL. Names and lines come from the file itself,
 * or from the debug file that its build id or its debug link names. */
SDBI_PUBLIC sdbi_image *sdbi_image_at(uint64_t address);
SDBI_PUBLIC sdbi_function *sdbi_function_at(uint64_t address);
SDBI_PUBLIC sdbi_source sdbi_source_at(uint64_t address);

/* The line of the call that was inlined at an address: at depth 0 the call of the function that
 * sdbi_source_at lies in, at depth 1 that of its caller, and so on. Past the last it has no file.
 */
SDBI_PUBLIC sdbi_source sdbi_inlined_call_at(uint64_t address, size_t depth);

#define SDBI_VDSO_PATH "[vdso]" /* see sdbi_tool.sees_vdso */
SDBI_PUBLIC const char *sdbi_image_path(const sdbi_image *image);

/* One path may hold several builds in the course of a run. This number tells them apart. It comes
 * from the file's contents, so it is the same in all lanes, processes and replays. */
SDBI_PUBLIC uint64_t sdbi_image_id(const sdbi_image *image);

SDBI_PUBLIC bool sdbi_image_is_main(const sdbi_image *image);
SDBI_PUBLIC uint64_t sdbi_image_start(const sdbi_image *image);
SDBI_PUBLIC uint64_t sdbi_image_end(const sdbi_image *image);

/* The program's addresses minus those in the file. */
SDBI_PUBLIC uint64_t sdbi_image_bias(const sdbi_image *image);

/* A file that the program need not have mapped, with a bias of 0; or NULL if it is not ELF. */
SDBI_PUBLIC sdbi_image *sdbi_image_open(const char *path);

/* What its ELF headers say. Addresses are the program's. */
typedef struct sdbi_header {
    uint64_t entry;
    const char *interpreter; /* NULL if it names none */
    bool is_relocatable;     /* a library, or a position-independent executable */
} sdbi_header;

typedef struct sdbi_section {
    const char *name;
    uint64_t address, size; /* the address is 0 unless it is loaded */
    uint64_t flags;         /* SHF_ALLOC and its kin */
    uint32_t type;          /* SHT_PROGBITS and its kin */
} sdbi_section;

typedef struct sdbi_symbol {
    const char *name;
    uint64_t address, size;
    bool is_function;
    bool is_resolver; /* an IFUNC, which only returns the function that goes by its name */
    bool is_dynamic;  /* it comes from the dynamic table, for want of the full one */
} sdbi_symbol;

SDBI_PUBLIC sdbi_header sdbi_image_header(const sdbi_image *image);

/* These return false past the last. Symbols are in address order, with the best name first. */
SDBI_PUBLIC bool sdbi_image_section(sdbi_image *image, size_t index, sdbi_section *section);
SDBI_PUBLIC bool sdbi_image_symbol(sdbi_image *image, size_t index, sdbi_symbol *symbol);

/* The variable that holds an address, or else the next one above it, with its name demangled.
 * Returns false if there is none. Thread-local variables are left out. */
SDBI_PUBLIC bool sdbi_image_variable(sdbi_image *image, uint64_t address, sdbi_symbol *variable);

/* A piece of code, under the name that a report should give it. */
typedef struct sdbi_code {
    const char *name;
    uint64_t address, size;
    bool is_stub; /* it lies in a PLT */
} sdbi_code;

/* The function that holds an address, even if it has no symbol: a stub is such as "puts@plt", and a
 * stripped function that .eh_frame describes is such as "libfoo.so+0x1a40", by its address in the
 * file. Returns false if there is none. */
SDBI_PUBLIC bool sdbi_image_code(sdbi_image *image, uint64_t address, sdbi_code *code);

/* For a process's `report`: the lines of its /tmp/perf-PID.map that hold an address, from index 0.
 * There are several if its JIT compiler has used the address again. Returns false past the last. */
SDBI_PUBLIC bool sdbi_jit_code(uint64_t address, size_t index, sdbi_code *code);

/* As the file has them; or NULL if it has none. */
SDBI_PUBLIC const uint8_t *sdbi_image_section_bytes(sdbi_image *image, size_t index);

/* As sdbi_source_at, for an image that need not be mapped. */
SDBI_PUBLIC sdbi_source sdbi_image_source(sdbi_image *image, uint64_t address);

/* In address order; NULL past the last. */
SDBI_PUBLIC sdbi_function *sdbi_image_function(sdbi_image *image, size_t index);

/* Calls `take` for each statement of the line table, with the program's address of its start. */
SDBI_PUBLIC void sdbi_image_each_line(sdbi_image *image,
                                      void (*take)(void *context, uint64_t address,
                                                   sdbi_source source),
                                      void *context);

/* By any of its symbols, as the linker spells them, or else demangled, with or without parameters
 * or Rust's generic arguments; or NULL. Its points are passed in calls of all the image's functions
 * of that name: older versions, static ones, overloads, and the compiler's clones, whose arguments
 * and result may differ. */
SDBI_PUBLIC sdbi_function *sdbi_image_find_function(sdbi_image *image, const char *symbol);

/* For the points of code that has no symbol, or of an IFUNC's resolver itself. If an ordinary
 * function starts at `address`, it is that one. Otherwise it has no name, and is in no list. */
SDBI_PUBLIC sdbi_function *sdbi_image_add_function(sdbi_image *image, uint64_t address,
                                                   uint64_t size);

/* The address of a function or a variable, or 0. */
SDBI_PUBLIC uint64_t sdbi_image_find_symbol(sdbi_image *image, const char *symbol);

SDBI_PUBLIC const char *sdbi_function_name(sdbi_function *function); /* demangled */
SDBI_PUBLIC const char *sdbi_function_symbol(const sdbi_function *function);
SDBI_PUBLIC uint64_t sdbi_function_address(const sdbi_function *function);
SDBI_PUBLIC uint64_t sdbi_function_size(const sdbi_function *function);
SDBI_PUBLIC sdbi_image *sdbi_function_image(const sdbi_function *function);

/* ---- Blocks and instructions. These are valid until the callback that got them returns. */

typedef struct sdbi_block sdbi_block; /* entered at its first instruction, left after its last */
typedef struct sdbi_insn sdbi_insn;

typedef enum sdbi_kind {
    SDBI_KIND_PLAIN,
    SDBI_KIND_JUMP,
    SDBI_KIND_BRANCH, /* conditional */
    SDBI_KIND_CALL,
    SDBI_KIND_RETURN,
    SDBI_KIND_SYSCALL,
} sdbi_kind;

/* A part of a register, such as al or xmm3, goes by the whole. */
/* clang-format off */
typedef enum sdbi_reg {
    SDBI_RAX, SDBI_RCX, SDBI_RDX, SDBI_RBX, SDBI_RSP, SDBI_RBP, SDBI_RSI, SDBI_RDI,
    SDBI_R8, SDBI_R9, SDBI_R10, SDBI_R11, SDBI_R12, SDBI_R13, SDBI_R14, SDBI_R15,
    SDBI_RIP, SDBI_FLAGS, SDBI_FS_BASE, SDBI_GS_BASE,
    SDBI_VECTOR0,                    /* zmm0 to zmm31 */
    SDBI_MASK0 = SDBI_VECTOR0 + 32,  /* k0 to k7 */
    SDBI_X87 = SDBI_MASK0 + 8,       /* all x87 and MMX registers */
    SDBI_MXCSR,
    SDBI_REG_COUNT,
} sdbi_reg;
/* clang-format on */

/* An operand that reads or writes data, named or implied. Long nops, `lea`, prefetches and cache
 * flushes have none. */
typedef struct sdbi_memory {
    uint32_t size; /* of each access; 0 for the xsave family, where only sdbi_size knows */
    bool reads, writes;
    bool on_stack;   /* implied by a push, a pop, a call or the like */
    bool by_element; /* an access for each repetition of a `rep`, or for each active lane */
} sdbi_memory;

SDBI_PUBLIC uint64_t sdbi_block_address(const sdbi_block *block);

/* A window's edge can split a block into pieces. This is the address of the whole. */
SDBI_PUBLIC uint64_t sdbi_block_origin(const sdbi_block *block);

/* The number of instructions. A `rep` instruction is one. */
SDBI_PUBLIC size_t sdbi_block_length(const sdbi_block *block);

/* NULL past the last. */
SDBI_PUBLIC sdbi_insn *sdbi_block_insn(sdbi_block *block, size_t index);

/* An instruction to look at, which takes no actions; or NULL if the bytes begin with none. It is
 * valid until the next call. */
SDBI_PUBLIC const sdbi_insn *sdbi_decode(uint64_t address, const uint8_t *bytes, size_t size);

SDBI_PUBLIC uint64_t sdbi_insn_address(const sdbi_insn *insn);
SDBI_PUBLIC size_t sdbi_insn_size(const sdbi_insn *insn);
SDBI_PUBLIC const uint8_t *sdbi_insn_bytes(const sdbi_insn *insn);
SDBI_PUBLIC sdbi_kind sdbi_insn_kind(const sdbi_insn *insn);

/* For a string instruction with a `rep` prefix, the bits of rcx that count; otherwise 0. */
SDBI_PUBLIC uint64_t sdbi_insn_repeat_mask(const sdbi_insn *insn);

/* Where a direct jump, branch or call leads; otherwise 0. */
SDBI_PUBLIC uint64_t sdbi_insn_target(const sdbi_insn *insn);

/* Such as "vaddps", "AVX512" and "AVX512EVEX". These strings last as long as the lane. */
SDBI_PUBLIC const char *sdbi_insn_mnemonic(const sdbi_insn *insn);
SDBI_PUBLIC const char *sdbi_insn_category(const sdbi_insn *insn);
SDBI_PUBLIC const char *sdbi_insn_extension(const sdbi_insn *insn);

/* In Intel's syntax. The text lasts until the next call. */
SDBI_PUBLIC const char *sdbi_insn_disassembly(const sdbi_insn *insn);

/* Sets with bit N for sdbi_reg N. A register that may keep its old value is also read. */
SDBI_PUBLIC uint64_t sdbi_insn_reads(const sdbi_insn *insn);
SDBI_PUBLIC uint64_t sdbi_insn_writes(const sdbi_insn *insn);
SDBI_PUBLIC const char *sdbi_reg_name(sdbi_reg reg);

/* Memory operands are numbered from 0 in the order of their accesses. */
SDBI_PUBLIC size_t sdbi_insn_memory_count(const sdbi_insn *insn);
SDBI_PUBLIC sdbi_memory sdbi_insn_memory(const sdbi_insn *insn, size_t operand);

/* Whether the operand's address is a constant plus at most one register. If so, `base` is that
 * register, or else SDBI_RIP, and `offset` is the constant. This and the next need no decoding. */
SDBI_PUBLIC bool sdbi_insn_plain_address(const sdbi_insn *insn, size_t operand, sdbi_reg *base,
                                         uint64_t *offset);

/* False if rsp is sure to move by a constant at most, as in a push, a call or `sub rsp, 24`. */
SDBI_PUBLIC bool sdbi_insn_may_load_stack(const sdbi_insn *insn);

/* An instruction as it is encoded. Registers go by names such as "eax", or NULL for none, and those
 * strings last as long as the lane. */
typedef enum sdbi_operand_kind {
    SDBI_OPERAND_REGISTER,
    SDBI_OPERAND_MEMORY,
    SDBI_OPERAND_ADDRESS, /* which is only worked out, as by `lea` */
    SDBI_OPERAND_IMMEDIATE,
    SDBI_OPERAND_RELATIVE, /* a branch's displacement */
} sdbi_operand_kind;

typedef struct sdbi_operand {
    sdbi_operand_kind kind;
    unsigned bits, elements;
    bool reads, writes; /* a register that may keep its old value is also read */
    bool is_implied;
    const char *reg;
    const char *segment, *base, *index;
    unsigned scale;
    int64_t number; /* an immediate, or a displacement */
    int memory;     /* its number for sdbi_insn_memory, or -1 if it makes no access */
} sdbi_operand;

#define SDBI_MAX_OPERANDS 10
typedef struct sdbi_encoding {
    size_t operand_count;
    sdbi_operand operands[SDBI_MAX_OPERANDS]; /* in Intel's order, and then the unnamed ones */
    size_t prefix_count;                      /* of the first bytes, REX too */
    unsigned address_bits;
    const char *mask; /* of AVX-512 */
    bool is_far;      /* a jump, call or return to another segment */
} sdbi_encoding;

SDBI_PUBLIC void sdbi_insn_encoding(const sdbi_insn *insn, sdbi_encoding *encoding);

/* ---- Points: when an action runs. Actions at one point run in the order they were put there. */

typedef struct sdbi_point {
    void *owner_;
    uint16_t where_, operand_;
    uint32_t test_;
} sdbi_point;

/* Also if the instruction then faults, and so once more if it is retried. */
SDBI_PUBLIC sdbi_point sdbi_before(sdbi_insn *insn);

/* Before each access that a memory operand makes, and after the actions of sdbi_before. */
SDBI_PUBLIC sdbi_point sdbi_on_access(sdbi_insn *insn, size_t operand);

/* When it has run and control goes on to the next. Not for a system call: see after_syscall. */
SDBI_PUBLIC sdbi_point sdbi_after(sdbi_insn *insn);

/* A step is one repetition of a `rep`, or the whole of any other instruction. A `rep` with nothing
 * to do takes one step. The first point lies after the actions of the step's accesses. */
SDBI_PUBLIC sdbi_point sdbi_before_step(sdbi_insn *insn);
SDBI_PUBLIC sdbi_point sdbi_after_step(sdbi_insn *insn);

/* Before each step of a `rep` but the first, and before all of that step's other actions. */
SDBI_PUBLIC sdbi_point sdbi_on_repeat(sdbi_insn *insn);

/* When it has run and control goes to its target. */
SDBI_PUBLIC sdbi_point sdbi_on_taken(sdbi_insn *insn);

/* Each is passed once for each call: before the function's first instruction, and before the `ret`
 * that ends the call, which after a tail call lies in another function. A loop back to the first
 * instruction is no call, and a call that longjmp or an exception leaves has no return. The points
 * of an IFUNC are those of the function that it chooses. A .cold part has none of its own. For
 * instrument_image and instrument_function. */
SDBI_PUBLIC sdbi_point sdbi_on_entry(sdbi_function *function);
SDBI_PUBLIC sdbi_point sdbi_on_return(sdbi_function *function);

/* The same point, for actions that run before those of any higher rank. Otherwise the rank is 0,
 * and a function's actions come before those of the instruction where it is entered or returns. */
#define SDBI_FIRST_RANK (-2000)
#define SDBI_LAST_RANK 2000
SDBI_PUBLIC sdbi_point sdbi_with_rank(sdbi_point point, int rank);

/* ---- Values: what an action is given. Each is 64 bits. */

typedef struct sdbi_value {
    uint16_t kind_, offset_, size_;
    uint64_t number_;
} sdbi_value;

typedef struct sdbi_context sdbi_context;

SDBI_PUBLIC sdbi_value sdbi_constant(uint64_t number);
SDBI_PUBLIC sdbi_value sdbi_pointer(const void *pointer);

/* What a variable of the tool's holds when the action runs. */
SDBI_PUBLIC sdbi_value sdbi_variable(const uint64_t *variable);

/* Up to SDBI_GS_BASE. SDBI_RIP is that of the instruction that runs next. */
SDBI_PUBLIC sdbi_value sdbi_register(sdbi_reg reg);

/* Of a memory operand's access, with the base of fs or gs added. For sdbi_on_access; at
 * sdbi_before, an operand that goes by element gives the address that the instruction names. */
SDBI_PUBLIC sdbi_value sdbi_address(size_t operand);
SDBI_PUBLIC sdbi_value sdbi_size(size_t operand);

/* Where a jump, branch, call or return leads if it is taken, and whether it is: 1 or 0. */
SDBI_PUBLIC sdbi_value sdbi_target(void);
SDBI_PUBLIC sdbi_value sdbi_taken(void);

/* Integers and pointers, by the System V ABI: at an entry or before a call; and at a return. */
SDBI_PUBLIC sdbi_value sdbi_argument(size_t index);
SDBI_PUBLIC sdbi_value sdbi_return_value(void);

/* As sdbi_thread_id. */
SDBI_PUBLIC sdbi_value sdbi_thread(void);

/* A `const sdbi_context *` with all registers, valid until the routine returns. It is slow. */
SDBI_PUBLIC sdbi_value sdbi_all_registers(void);

/* The same in the callbacks for system calls and threads; NULL once the program is gone. In a
 * routine it is what sdbi_all_registers gives, and holds the registers only if that was asked for.
 */
SDBI_PUBLIC const sdbi_context *sdbi_current_context(void);

/* Copies the register's low bytes: up to 64 of a vector, and SDBI_X87_BYTES of SDBI_X87: st0 to
 * st7, 16 apart, and then the control word, the status word and the tags, as fxsave has them. What
 * this processor lacks reads as zero. */
#define SDBI_X87_BYTES 136
SDBI_PUBLIC void sdbi_context_read(const sdbi_context *context, sdbi_reg reg, void *bytes,
                                   size_t size);

/* ---- Actions, fastest first. An instruction takes up to 100, counts aside. */

/* Names a uint64_t member of the slice's state. */
typedef struct sdbi_field {
    size_t offset;
} sdbi_field;

#ifdef __cplusplus
#define SDBI_FIELD(type, member) (sdbi_field{offsetof(type, member)})
#else
#define SDBI_FIELD(type, member) \
    ((sdbi_field){_Generic(((type *)0)->member, uint64_t : offsetof(type, member))})
#endif

/* Counts: nearly free, but sure to have arrived only when the slice ends. An instruction that
 * faults is not counted; those before it are given to `instrument` as a block of their own. */
SDBI_PUBLIC void sdbi_block_add(sdbi_block *block, sdbi_field field, uint64_t amount);
SDBI_PUBLIC void sdbi_count(sdbi_point point, uint64_t *counter, uint64_t amount);

/* Inline operations, whose effect the next routine sees. */
SDBI_PUBLIC void sdbi_add(sdbi_point point, uint64_t *sum, sdbi_value value);
SDBI_PUBLIC void sdbi_store(sdbi_point point, uint64_t *place, sdbi_value value);

/* Records are written inline, and handed to `take` in order: some thousands at a time, and the
 * rest before before_syscall, a switch of threads and slice_end. `setup` may make 8 buffers, for
 * records of up to 1,024 bytes. */
typedef struct sdbi_buffer sdbi_buffer;
typedef void sdbi_take(const void *records, size_t count);
SDBI_PUBLIC sdbi_buffer *sdbi_buffer_create(size_t record_size, sdbi_take *take);

/* SDBI_RECORD(point, buffer, SDBI_MEMBER(type, member, value), ...) sets up to 12 members of 1,
 * 2, 4 or 8 bytes. The others hold garbage. */
#define SDBI_MEMBER(type, member, value) \
    sdbi_member(offsetof(type, member), sizeof(((type *)0)->member), value)
#define SDBI_RECORD(point, buffer, ...) \
    sdbi_record(point, buffer, SDBI_VALUES_(buffer, __VA_ARGS__))

/* A filter spares a tool the nine accesses in ten that repeat a line. It is two direct-mapped
 * caches, for fetches and for data, each of `sets` lines (up to 4,096) of `line_bytes` (16 or
 * more). `setup` may make 8. These points lie at sdbi_before and at sdbi_on_access. They are
 * skipped if the instruction, or the access's first `size` bytes, lie in the lines that their sets
 * saw last: in any LRU cache with such lines and at least as many sets, that is a hit that changes
 * nothing. A filter may forget at any time, so no result may depend on a skip. */
typedef struct sdbi_filter sdbi_filter;
SDBI_PUBLIC sdbi_filter *sdbi_filter_create(size_t sets, size_t line_bytes);
SDBI_PUBLIC sdbi_point sdbi_on_new_fetch(sdbi_insn *insn, sdbi_filter *filter);
SDBI_PUBLIC sdbi_point sdbi_on_new_access(sdbi_insn *insn, size_t operand, size_t size,
                                          sdbi_filter *filter);

/* An LRU is one or more set-associative caches with least-recently-used replacement, which have
 * lines of one size and see the same fetches, or the same accesses. superdbi simulates them: a hit
 * in all of them takes a few inline instructions, and the tool hears only of misses. `setup` may
 * make 128 LRUs with 512 caches in all. Lines are of 16 bytes to 1 GiB, and a cache has up to 2^25.
 * A line's set is its number modulo `sets`, which is fastest for a power of two. Caches are
 * numbered from 0 as they are added, across all LRUs. */
typedef struct sdbi_lru sdbi_lru;
SDBI_PUBLIC sdbi_lru *sdbi_lru_for_fetches(size_t line_bytes);
SDBI_PUBLIC sdbi_lru *sdbi_lru_for_accesses(size_t line_bytes);
SDBI_PUBLIC size_t sdbi_lru_add_cache(sdbi_lru *lru, size_t sets, size_t ways);

/* For `setup`. An LRU for accesses then also tells of the first write to a line that has come in,
 * and perhaps of later ones, in a sdbi_miss of its first cache. It ignores an address's highest
 * bit, and tells of no write that has it. */
SDBI_PUBLIC void sdbi_lru_note_writes(sdbi_lru *lru);

/* These touch the one or two lines that hold the instruction, or the first `size` bytes (up to 64,
 * and to a line's) of each of the operand's accesses; also if the instruction then faults. They do
 * not count towards an instruction's 100 actions. */
SDBI_PUBLIC void sdbi_lru_fetch(sdbi_insn *insn, sdbi_lru *lru, uint32_t label);
SDBI_PUBLIC void sdbi_lru_access(sdbi_insn *insn, size_t operand, size_t size, sdbi_lru *lru,
                                 uint32_t label);

/* As sdbi_lru_access, for what the tool must simulate itself. It empties the sets of its lines, and
 * is always told of, in order, in a sdbi_miss of the LRU's first cache. The operand may also be the
 * instruction's own bytes, or the address that it prefetches; if there is none, nothing is done. */
#define SDBI_FETCHED SIZE_MAX
#define SDBI_PREFETCHED (SIZE_MAX - 1)
SDBI_PUBLIC void sdbi_lru_bypass(sdbi_insn *insn, size_t operand, size_t size, sdbi_lru *lru,
                                 uint32_t label);

/* A fetch or an access that has brought a line into one cache, has bypassed it, or whose write is
 * noted. */
typedef struct sdbi_miss {
    uint64_t address, pc;
    uint32_t label;
    uint16_t cache;
    /* Bit 0 is for its first line, and bit 1 for its second: whether that took another line's
     * place, or an empty one; and whether it is noted as written. */
    uint8_t evicted, filled : 2, written : 2;
} sdbi_miss;

/* For `setup`. Misses are handed over as records are. Those of one cache come in the program's
 * order, and so do those of any one cache for fetches together with any one for accesses. `take`
 * must not call sdbi_reinstrument. */
SDBI_PUBLIC void sdbi_lru_take_misses(void (*take)(const sdbi_miss *misses, size_t count));

/* These put records in order with misses. The value is the address that the next miss will have in
 * its batch. The `take` of misses can look at the records that a buffer holds from earlier blocks,
 * which are still handed over later. A buffer's `take` can have the misses so far handed over. */
SDBI_PUBLIC sdbi_value sdbi_next_miss(void);
SDBI_PUBLIC const void *sdbi_buffer_waiting(const sdbi_buffer *buffer, size_t *count);
SDBI_PUBLIC void sdbi_deliver_misses(void);

/* Caches are the lane's, so they hold what its last slice left. These are for slice_begin,
 * thread_switch and slice_end. The first empties them all. The second empties one set, gives the
 * addresses of the lines that it had, newest first, and returns how many. */
SDBI_PUBLIC void sdbi_lru_clear(void);
SDBI_PUBLIC size_t sdbi_lru_take_set(size_t cache, size_t set, uint64_t *lines);

/* A tally counts accesses by address, inline, in counters that the tool keeps: two for each
 * granule. The map's slot for an address is its chunk's number modulo SDBI_TALLY_SLOTS. If that
 * slot has the chunk's start, and the counter is not 0, an access takes one from it. Any other
 * access is passed to `count`. A slot of zeros matches nothing, unless it is the first. */
#define SDBI_TALLY_GRANULE 8
#define SDBI_TALLY_CHUNK 65536
#define SDBI_TALLY_SLOTS 65536
typedef struct sdbi_tally_map {
    uint64_t starts[SDBI_TALLY_SLOTS];
    uint16_t (*counters[SDBI_TALLY_SLOTS])[2]; /* of the chunk's granules */
    uint16_t (*flat)[2];                       /* see `is_flat` */
} sdbi_tally_map;

typedef struct sdbi_tally {
    sdbi_tally_map *map; /* a routine that changes this needs sdbi_tally_switch after it */

    /* For `times` accesses from `address` on, `step` bytes apart: a `rep` comes at once. `times` is
     * -1 to take back the access of an instruction that has faulted, which no count includes. */
    void (*count)(uint64_t address, size_t counter, int64_t times, uint64_t step);

    /* Tried first, if it is not NULL, and its code uses general registers alone and no library.
     * Returns how many it has counted. */
    uint64_t (*count_quickly)(uint64_t address, size_t counter, uint64_t times, uint64_t step);

    /* Lets code that cannot fault do without slots, in half the time. It then uses the map's `flat`
     * counters, which are for the granules of an address's low half. They fill the upper half of an
     * aligned 4 GiB, with a chunk's worth of zeros on either side. A callback may clear this, along
     * with sdbi_reinstrument. */
    bool is_flat;
} sdbi_tally;

/* For `setup`, in a tool that has an LRU. The tally must last. */
SDBI_PUBLIC void sdbi_use_tally(sdbi_tally *tally);

/* Each access is counted on the same side of every routine as it touches an LRU. */
SDBI_PUBLIC void sdbi_tally_access(sdbi_insn *insn, size_t operand, size_t counter);
SDBI_PUBLIC void sdbi_tally_switch(sdbi_point point);

/* SDBI_CALL(point, routine, value, ...) calls a function whose parameters are integers and
 * pointers, up to 12. superdbi reads its machine code: a simple one is inlined, and for another
 * only what it can touch is saved. It may use malloc, stdio, floating point, thread-local data
 * and exceptions, but is much slower when it reaches AVX, a string instruction, the x87 or a system
 * call. It must return, and must not start threads or load libraries. */
#define SDBI_CALL(point, ...) \
    ((void)(__typeof__(SDBI_TRY_(__VA_ARGS__)) *)0, sdbi_call(point, SDBI_ROUTINE_(__VA_ARGS__)))

/* SDBI_IF(point, test, value, ...) calls `test` in the same way, and gives a point that is passed
 * when that returns an integer other than 0. */
#define SDBI_IF(point, ...) \
    sdbi_if(point, sizeof(SDBI_TRY_(__VA_ARGS__)), SDBI_ROUTINE_(__VA_ARGS__))

/* The functions behind those macros, for lists of values that are built at run time. */
#define SDBI_MAX_VALUES 12
typedef struct sdbi_values {
    size_t count;
    sdbi_value list[SDBI_MAX_VALUES];
} sdbi_values;

typedef void sdbi_routine(void);
SDBI_PUBLIC sdbi_value sdbi_member(size_t offset, size_t size, sdbi_value value);
SDBI_PUBLIC void sdbi_record(sdbi_point point, sdbi_buffer *buffer, sdbi_values members);
SDBI_PUBLIC void sdbi_call(sdbi_point point, sdbi_routine *routine, sdbi_values arguments);
SDBI_PUBLIC sdbi_point sdbi_if(sdbi_point point, size_t result_size, sdbi_routine *test,
                               sdbi_values arguments);

/* As sdbi_call, and stores the 64 bits that the routine returns. */
SDBI_PUBLIC void sdbi_call_for(sdbi_point point, uint64_t *result, sdbi_routine *routine,
                               sdbi_values arguments);

/* ---- While a slice runs. */

typedef struct sdbi_syscall {
    uint64_t address; /* of the instruction after it */
    int64_t number;   /* -1 for a call through int 0x80 */
    uint64_t arguments[6];
    int64_t result; /* in after_syscall; an error is -errno */
} sdbi_syscall;

/* Copies the program's memory up to the first byte that it cannot read. Returns how many. */
SDBI_PUBLIC size_t sdbi_read(uint64_t address, void *bytes, size_t size);

/* Whether the address is the tool's own, or superdbi's, and so not the program's. */
SDBI_PUBLIC bool sdbi_is_tool_memory(const void *address);

/* Has all code instrumented anew, from the next block on. */
SDBI_PUBLIC void sdbi_reinstrument(void);

/* Makes the counts so far arrive. It is for callbacks, not for routines or `instrument`, and takes
 * time in proportion to the code that has run. */
SDBI_PUBLIC void sdbi_deliver_counts(void);

/* Hands over the records so far. It is for callbacks and routines, but not for a `take`. */
SDBI_PUBLIC void sdbi_deliver_records(void);

/* The system's ids of the process and of its parent. In the process that reduces, 0. */
SDBI_PUBLIC int sdbi_process_system_id(void);
SDBI_PUBLIC int sdbi_parent_system_id(void);

/* Processes are numbered from 0 as their analysis begins. Known in `reduce` too. */
SDBI_PUBLIC uint64_t sdbi_process_number(void);

/* What -repeatable and -env have given the program beyond the fixed environment: NAME=VALUE strings
 * one after the other, up to an empty one. NULL without -repeatable. Known everywhere. */
SDBI_PUBLIC const char *sdbi_kept_variables(void);

/* Each process numbers its own from 0. */
SDBI_PUBLIC uint64_t sdbi_slice_number(void);

/* The running thread. A process's threads run one at a time, so a tool needs no locks. They are
 * numbered from 0 as they are made, and a number is not used again; the system's id is gettid's. */
SDBI_PUBLIC uint64_t sdbi_thread_id(void);
SDBI_PUBLIC int sdbi_thread_system_id(void);

/* For thread_start and thread_switch: whether the process has had no other thread so far. An older
 * recording does not tell, and gives false. */
SDBI_PUBLIC bool sdbi_thread_is_sole(void);

/* Whether one lane sees the whole process in order, as under -sp 0. Known from the first
 * slice_begin on. */
SDBI_PUBLIC bool sdbi_is_serial(void);

/* For `setup`, if slices would only leave the work to `reduce`. The run is then as under -sp 0,
 * unless the user asks for slices: with -spmsec, -sample or -partial. */
SDBI_PUBLIC void sdbi_prefer_serial(void);

/* Skips the rest of the slice once the caller returns. The result is then called a sample. */
SDBI_PUBLIC void sdbi_end_slice(void);

/* The addresses that the running thread's own stack may take; it grows down from `end`. For a
 * process's first thread that is the stack which the kernel made. For another it is the memory
 * below its thread pointer, as pthreads lay it out; without that, both are 0. It is slow. */
typedef struct sdbi_stack {
    uint64_t start, end;
} sdbi_stack;

SDBI_PUBLIC sdbi_stack sdbi_thread_stack(void);

/* Calls `take` for each range of the program's memory that may be accessed now. It is slow. */
SDBI_PUBLIC void sdbi_each_mapping(void (*take)(uint64_t start, uint64_t end));

/* Unwinds the program's stack from `registers`, which holds SDBI_RAX to SDBI_RIP. Gives that pc and
 * then the return addresses, up to `limit`, and returns how many. It goes by each image's unwind
 * tables, or else by rbp, and takes about a microsecond a frame. */
SDBI_PUBLIC size_t sdbi_backtrace(const uint64_t *registers, uint64_t *pcs, size_t limit);

/* The calls under way, found in the same way, innermost first. `context` is from
 * sdbi_all_registers or sdbi_current_context. It does not matter where the slice began. A function
 * that has left by a tail call is not among them. */
typedef struct sdbi_frame {
    uint64_t pc;          /* where its function goes on */
    uint64_t return_slot; /* the address of its return address; 0 for the last */
} sdbi_frame;

SDBI_PUBLIC size_t sdbi_call_stack(const sdbi_context *context, sdbi_frame *frames, size_t limit);

/* How to leave the frame of the code at `pc`, for a tool that keeps such rules and unwinds by
 * itself. The caller's rsp is `base` plus `size`, and the return address lies just below it. The
 * caller's rbp lies `saved_rbp` from there; or if that is 0, it is still in rbp. Returns false if
 * the unwind tables have no such rule. */
typedef struct sdbi_frame_rule {
    sdbi_reg base; /* SDBI_RSP or SDBI_RBP */
    int32_t size, saved_rbp;
} sdbi_frame_rule;

SDBI_PUBLIC bool sdbi_frame_rule_at(uint64_t pc, sdbi_frame_rule *rule);

/* Whether the user has given -pid, so that the run starts in the middle of the program. */
SDBI_PUBLIC bool sdbi_is_attached(void);

/* Whether superdbi was given -careful, so that a tool may check more too. */
SDBI_PUBLIC bool sdbi_is_careful(void);

/* Whether the lane runs in the program itself, and not in a copy that repeats it. */
SDBI_PUBLIC bool sdbi_is_direct(void);

typedef struct sdbi_signal {
    int number, code; /* as in siginfo_t; the code of a fault is above 0 */
    uint64_t address; /* of a fault: si_addr */
    bool has_handler; /* in the program */
} sdbi_signal;

/* Has `handler` called when the tool's own code faults, with the `ucontext_t` of the fault. In a
 * callback or a changing routine it may return true, to go on with that context, and it may end a
 * changing routine. Otherwise the tool has crashed. */
typedef bool sdbi_fault_handler(const sdbi_signal *fault, void *ucontext);
SDBI_PUBLIC void sdbi_catch_faults(sdbi_fault_handler *handler);

/* ---- Changing the program. A tool that uses any of these runs directly, in the program's own
 * process, and in one lane for each process. It cannot be given a recording. */

/* An action that sets a general register. */
SDBI_PUBLIC void sdbi_set(sdbi_point point, sdbi_reg reg, sdbi_value value);

/* The instruction does nothing, and control goes on to the next. It is still counted, and its
 * actions run, but for those of sdbi_on_taken. */
SDBI_PUBLIC void sdbi_skip(sdbi_insn *insn);

/* The operand makes its access at the address that the variable holds after the actions before the
 * instruction, or before each step of a `rep`. sdbi_address still gives the program's own. It is
 * not for gathers and scatters, a `mov` with a 64-bit address in it, a string instruction with
 * 32-bit addresses, or a nested `enter`. */
SDBI_PUBLIC void sdbi_move_access(sdbi_insn *insn, size_t operand, const uint64_t *address);

/* SDBI_CHANGE(point, routine, value, ...) is SDBI_CALL for a changing routine: one that may use all
 * that follows, and sdbi_current_context. It costs some hundreds of nanoseconds, and has a stack of
 * 256 KiB. It is not for the points of accesses. */
#define SDBI_CHANGE(point, ...) \
    ((void)(__typeof__(SDBI_TRY_(__VA_ARGS__)) *)0, sdbi_change(point, SDBI_ROUTINE_(__VA_ARGS__)))
SDBI_PUBLIC void sdbi_change(sdbi_point point, sdbi_routine *routine, sdbi_values arguments);

/* SDBI_REPLACE(function, routine, value, ...) has a changing routine called in the function's
 * place, and gives the caller the integer or pointer that it returns. The function's own points are
 * passed only if the original is called. Other functions of that name, such as clones, stay as they
 * are. For instrument_image and instrument_function. */
#define SDBI_REPLACE(function, ...)                 \
    ((void)(__typeof__(SDBI_TRY_(__VA_ARGS__)) *)0, \
     sdbi_replace(function, SDBI_ROUTINE_(__VA_ARGS__)))
SDBI_PUBLIC void sdbi_replace(sdbi_function *function, sdbi_routine *routine,
                              sdbi_values arguments);

/* The function without its replacement, for changing routines: cast it to its type and call it, or
 * give it to sdbi_call_function. `stack_words` says how many of its arguments lie on the stack,
 * which is none for up to six integers and eight reals. SDBI_SOME_WORDS passes nine. */
#define SDBI_SOME_WORDS SIZE_MAX
SDBI_PUBLIC sdbi_routine *sdbi_original(sdbi_function *function, size_t stack_words);

#define SDBI_MAX_ARGUMENTS 32
typedef struct sdbi_arguments {
    size_t count;
    uint64_t integers[SDBI_MAX_ARGUMENTS]; /* those after the sixth go on the stack */
    size_t real_count;
    double reals[8]; /* a float lies in the first four bytes */
} sdbi_arguments;

typedef struct sdbi_result {
    uint64_t integer; /* rax */
    double real;      /* xmm0 */
} sdbi_result;

/* For a changing routine: runs one of the program's functions as the running thread, instrumented
 * as usual, and then puts the registers back. Meanwhile other threads and routines may run. If
 * longjmp or an exception leaves the function, the routine is dropped where it stands. To a
 * replacement, its own function's address means the original. */
SDBI_PUBLIC sdbi_result sdbi_call_function(uint64_t address, const sdbi_arguments *arguments);

/* These end a changing routine. The program goes on at `address`; or it returns `result` to the
 * address on top of its stack, as from a function's entry; or it faults where it stands, with
 * SIGSEGV, SIGBUS, SIGFPE, SIGILL or SIGTRAP. */
SDBI_PUBLIC void sdbi_go_to(uint64_t address) __attribute__((noreturn));
SDBI_PUBLIC void sdbi_return(uint64_t result) __attribute__((noreturn));
SDBI_PUBLIC void sdbi_raise(const sdbi_signal *fault) __attribute__((noreturn));

/* For changing routines, thread_start, and the callbacks for system calls and signals. The first is
 * for registers up to SDBI_GS_BASE, and the second is the reverse of sdbi_context_read. A new
 * SDBI_RIP takes effect when the tool's function returns; in before_syscall, only with
 * sdbi_skip_syscall. */
SDBI_PUBLIC void sdbi_set_register(sdbi_reg reg, uint64_t value);
SDBI_PUBLIC void sdbi_write_register(sdbi_reg reg, const void *bytes, size_t size);

/* For before_syscall: the call is not made, but has this result, and no after_syscall. */
SDBI_PUBLIC void sdbi_skip_syscall(int64_t result);

/* In before_syscall, makes the call with this number and these arguments; the program gets its own
 * registers back afterwards. In after_syscall, gives the program this result. */
SDBI_PUBLIC void sdbi_change_syscall(const sdbi_syscall *call);

/* Has `callback` called before each such signal reaches the program, which gets it only if that
 * returns true. NULL ends this. Returns false for SIGKILL, SIGSTOP and what is no signal. */
typedef bool sdbi_signal_callback(const sdbi_signal *signal);
SDBI_PUBLIC bool sdbi_intercept_signal(int number, sdbi_signal_callback *callback);

/* Has `callback` called when a thread stands at the first instruction of a signal's handler. It
 * may set registers. */
SDBI_PUBLIC void sdbi_on_handler(void (*callback)(void));

/* Copies to the program's memory, up to the first byte that the program could not write itself.
 * Returns how many. For any routine or callback. */
SDBI_PUBLIC size_t sdbi_write(uint64_t address, const void *bytes, size_t size);

/* ---- Debugging. docs/debugging.md tells more. */

/* Whether the user has given -appdebug. */
SDBI_PUBLIC bool sdbi_is_debugged(void);

/* For a routine, or a callback other than slice_end: gdb shows the message, and the program as it
 * is at that point. Each instruction stops once at most. Without gdb, it does nothing. */
SDBI_PUBLIC void sdbi_debug_stop(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* ---- A slice's result. In `reduce`, these give that of the slice being reduced. */

/* `state_size` bytes, zero when a slice begins. Its address never changes. */
SDBI_PUBLIC void *sdbi_state(void);

/* `thread_state_size` bytes of the running thread, zero when it first runs in a slice. The address
 * never changes: the contents do, at each switch. So any action may point into it. */
SDBI_PUBLIC void *sdbi_thread_state(void);

/* A table maps keys, which are any bytes, to rows of uint64_t columns. A new row holds its
 * reducer's neutral value: UINT64_MAX for SDBI_MIN, otherwise 0. Make tables in `setup`. */
typedef struct sdbi_table sdbi_table;

typedef enum sdbi_reducer {
    SDBI_SUM,
    SDBI_MIN,
    SDBI_MAX,
    SDBI_UNION, /* of bits */
} sdbi_reducer;

typedef struct sdbi_row {
    const void *key; /* aligned, and followed by a zero byte */
    size_t key_size;
    uint64_t *columns;
    uint64_t number; /* the same in the slice and in its reduce; they count from 0 in each lane */
} sdbi_row;

/* A slice's table is neutral when a slice begins, and its other rows go to `reduce`. A total is
 * an ordinary container, for `reduce` to fill and for `report` to read. */
SDBI_PUBLIC sdbi_table *sdbi_slice_table(size_t columns, sdbi_reducer reducer);
SDBI_PUBLIC sdbi_table *sdbi_total_table(size_t columns, sdbi_reducer reducer);

/* Finds or adds a row. One that an `instrument` callback asks for stays at its address, so actions
 * may point into it; another row of a slice's table lasts until the slice ends. */
SDBI_PUBLIC const sdbi_row *sdbi_table_row(sdbi_table *table, const void *key, size_t key_size);

/* The next row that is not neutral, in the order they were added; the first after NULL. */
SDBI_PUBLIC const sdbi_row *sdbi_table_next(const sdbi_table *table, const sdbi_row *row);

/* Folds each row of `from` into the row of `into` with the same key, by the reducer of `into`. */
SDBI_PUBLIC void sdbi_table_reduce(sdbi_table *into, const sdbi_table *from);

/* Data of any length: a slice appends, and its `reduce` reads it in order, fewer bytes at its end.
 * Past 8 MiB it waits in a nameless file in $TMPDIR or /var/tmp. */
SDBI_PUBLIC void sdbi_data_write(const void *bytes, size_t size);
SDBI_PUBLIC size_t sdbi_data_read(void *bytes, size_t size);

/* ---- Positions, regions and parts.
 *
 * Every tool is shown only what lies in the user's windows. One that calls any of these three in
 * `setup` gets its slices in parts. To the tool each part is a slice, with its own slice_begin,
 * slice_end and reduce, under -sp 0 too. A part may be empty. */

/* A part has no gaps, and knows its position. That costs a pass that counts each slice first. */
SDBI_PUBLIC void sdbi_need_positions(void);

/* A part lies in one interval, and knows its offset. The first starts where its region does. */
SDBI_PUBLIC void sdbi_need_intervals(uint64_t length);

/* Whether the user's windows may hide some of the run. */
SDBI_PUBLIC bool sdbi_has_windows(void);

/* The tool is shown -warmup too, which it must not count. */
SDBI_PUBLIC void sdbi_need_regions(void);

/* For the `setup` of such a tool: the warm-up for -regions, unless the user has given one or a
 * recording keeps only its own windows. Returns the one that holds. */
SDBI_PUBLIC uint64_t sdbi_suggest_warmup(uint64_t instructions);

typedef struct sdbi_part {
    uint64_t position; /* the instructions that its process has completed before it */
    uint64_t offset;   /* those of them that lay between -start and -stop */

    /* It is warm-up for these regions, the end excluded; but if it `is_counted`, it lies in the
     * first itself. Without -regions, all windows are region 0. */
    size_t first_region, end_region;
    bool is_counted;
} sdbi_part;

/* In a slice and in its reduce. */
SDBI_PUBLIC sdbi_part sdbi_this_part(void);

typedef struct sdbi_region {
    uint64_t start, length; /* as offsets */
    double weight;          /* all add up to 1 */
} sdbi_region;

/* Those of -regions, in the order of their starts; without that option there are none. */
SDBI_PUBLIC size_t sdbi_region_count(void);
SDBI_PUBLIC sdbi_region sdbi_region_at(size_t number);

/* ---- Streams: files of any size, which get their bytes in the program's order. */

typedef struct sdbi_stream sdbi_stream;

typedef enum sdbi_stream_kind {
    SDBI_STREAM_OF_SLICES,  /* which compress their own bytes */
    SDBI_STREAM_OF_REGIONS, /* the same, with a file for each region and its warm-up */
    SDBI_STREAM_OF_REDUCE,  /* written by `reduce`, and by a process's `report` */
} sdbi_stream_kind;

/* `setup` may make 8. With no name, it takes the place of -o. A name that ends in .gz, .xz or .zst
 * is compressed. Each process has its own files, named as docs/usage.md says. */
SDBI_PUBLIC sdbi_stream *sdbi_stream_create(const char *name, sdbi_stream_kind kind);

/* A stream of `reduce`, named as the other is, with `suffix` in place of that of compression. */
SDBI_PUBLIC sdbi_stream *sdbi_stream_beside(const sdbi_stream *other, const char *suffix);

SDBI_PUBLIC void sdbi_stream_write(sdbi_stream *stream, const void *bytes, size_t size);
SDBI_PUBLIC void sdbi_stream_print(sdbi_stream *stream, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* This process's file, until the next call; NULL if the user named none. */
SDBI_PUBLIC const char *sdbi_stream_path(const sdbi_stream *stream, size_t region);

/* ---- The report: described once, shown as text and as JSON. Strings are copied. */

typedef struct sdbi_report sdbi_report;

/* At the top level, "result", "problems", "run", "not_sums", "process" and "processes" are
 * superdbi's own names. JSON holds whole numbers below 2^63; a larger one is written as a string.
 *
 * A batch adds a count up over a benchmark's inputs. An integer is shown alike and is never added
 * up: a maximum, a setting, or how many distinct things there were. */
SDBI_PUBLIC void sdbi_report_count(sdbi_report *report, const char *name, uint64_t count);
SDBI_PUBLIC void sdbi_report_integer(sdbi_report *report, const char *name, uint64_t number);
SDBI_PUBLIC void sdbi_report_real(sdbi_report *report, const char *name, double number);
SDBI_PUBLIC void sdbi_report_text(sdbi_report *report, const char *name, const char *text);

/* Each opens a part, until sdbi_report_close. In a list names are ignored, and groups make the
 * lines of a table. The terminal shows a list's first `shown` items. */
SDBI_PUBLIC void sdbi_report_group(sdbi_report *report, const char *name);
SDBI_PUBLIC void sdbi_report_list(sdbi_report *report, const char *name, size_t shown);
SDBI_PUBLIC void sdbi_report_close(sdbi_report *report);

/* For the page of -report alone, which shows source with its costs. In a function's group, right
 * after `count` counts, call it for each source line with that line's shares of them. A text
 * "image" in the group lets the page tell whether the source is newer. */
SDBI_PUBLIC void sdbi_report_line(sdbi_report *report, sdbi_source source, const uint64_t *shares,
                                  size_t count);

/* Whether the user has given -report. */
SDBI_PUBLIC bool sdbi_report_has_page(const sdbi_report *report);

/* A stream that goes to `-o FILE` in place of the text report, or NULL without that option. */
SDBI_PUBLIC FILE *sdbi_report_output(sdbi_report *report);

/* Up to 4 more files, each written as that of -o is. `setup` names them, so that they are checked
 * before the program starts. sdbi_report_file gives NULL if this report has no file of its own. */
typedef struct sdbi_output sdbi_output;
SDBI_PUBLIC sdbi_output *sdbi_output_create(const char *name);
SDBI_PUBLIC FILE *sdbi_report_file(sdbi_report *report, const sdbi_output *output);

/* "exact", "sample" or "incomplete". */
SDBI_PUBLIC const char *sdbi_report_quality(const sdbi_report *report);

/* In `reduce`: adds to a figure that -report draws over time, as `amount` / `base`; or with a base
 * of 0, by the second of the program's time. Where slices share a point, each of the two is summed.
 * Up to 16 names are drawn. */
SDBI_PUBLIC void sdbi_plot(const char *name, double amount, double base);

/* In `reduce`: how many instructions the slice has run. With these, -report draws the figures over
 * instructions, and not only over seconds. */
SDBI_PUBLIC void sdbi_plot_instructions(uint64_t count);

/* ---- The tool. */

typedef enum sdbi_option_type {
    SDBI_OPTION_FLAG,   /* bool: -name, or -name=no */
    SDBI_OPTION_NUMBER, /* uint64_t: decimal, or hexadecimal with 0x */
    SDBI_OPTION_REAL,   /* double */
    SDBI_OPTION_TEXT,   /* const char * */
    SDBI_OPTION_LIST,   /* sdbi_list: the text of each time that it is given */
    SDBI_OPTION_COUNT,  /* uint64_t: instructions, such as 5000, 100M or 2.5G */
} sdbi_option_type;

typedef struct sdbi_list {
    size_t count;
    const char **items;
} sdbi_list;

/* What `variable` holds at first is the default. Every tool also has -o, -json and -help. */
typedef struct sdbi_option {
    const char *name;
    sdbi_option_type type;
    void *variable;
    const char *value_name; /* for -help, such as "N" */
    const char *help;
} sdbi_option;

/* In `setup`, prints one line and ends superdbi before the program starts. Later it ends the tool
 * as a crash would, with this text for the cause. */
SDBI_PUBLIC void sdbi_refuse(const char *format, ...)
    __attribute__((noreturn, format(printf, 1, 2)));

/* The program and its arguments; the list ends with NULL. */
SDBI_PUBLIC const char *const *sdbi_command(void);

/* What has happened since the tool was last shown an instruction. */
typedef struct sdbi_resumption {
    bool has_gap;      /* the program has run outside the windows */
    bool has_new_code; /* code may have been mapped or unmapped; records were handed over before */
    bool has_fault;    /* a block has been left in its middle */
} sdbi_resumption;

/* Only the name is required. C++ wants the members in this order. */
struct sdbi_tool {
    uint32_t api_version, size; /* set by SDBI_TOOL */
    const char *name;
    const char *summary;
    const sdbi_option *options; /* ends with an empty one */

    /* Called once the options are read: in every lane that is not a copy of another, and in the
     * process that reduces. */
    void (*setup)(void);

    /* At most 1 GiB each. A state is plain bytes with no pointers. The total is zero at first and
     * may hold pointers; a size of 0 means `state_size`. */
    size_t state_size, total_size;

    /* Called once in each lane that meets the image, outside the windows too, and before any of its
     * code is instrumented. */
    void (*instrument_image)(sdbi_image *image);
    void (*instrument_function)(sdbi_function *function);

    /* Called before code first runs in a lane; perhaps again, and for code that never runs. */
    void (*instrument)(sdbi_block *block);
    void (*instrument_insn)(sdbi_insn *insn);

    /* A slice that fails has no end. */
    void (*slice_begin)(void *state);
    void (*slice_end)(void *state);

    /* The two halves of a call may lie in different slices. One that does not return, such as
     * exit, rt_sigreturn or an execve that succeeds, has no second. */
    void (*before_syscall)(const sdbi_syscall *call);
    void (*after_syscall)(const sdbi_syscall *call);

    /* Folds one slice's result into the total. It need not be associative. A tool without it runs
     * as `-sp 0`, and its state is the total. */
    void (*reduce)(void *total, const void *slice);

    void (*report)(const void *total, sdbi_report *report);

    /* Each process has a total and a report of its own. This folds one such total, as plain bytes
     * and in any order, into the total of the run, which is then reported too. The total tables
     * that `setup` made are folded by their reducers. Without it, there is no total of the run. */
    void (*combine)(void *total, const void *process);

    /* Called as that thread, before its first instruction and after its last. The two may lie in
     * different slices. */
    void (*thread_start)(uint64_t thread);
    void (*thread_exit)(uint64_t thread);

    /* At most 1 MiB. After `reduce`, each thread's state from that slice, unless it is all zero,
     * goes to `reduce_thread`. */
    size_t thread_state_size;
    void (*reduce_thread)(void *total, uint64_t thread, const void *state);

    /* Called when a thread takes over, as one does at each slice's start, unless thread_start is.
     * It is called outside the windows too. */
    void (*thread_switch)(uint64_t thread);

    /* Called once the lane finds it unmapped. If it comes back, it is instrumented anew. */
    void (*unload_image)(sdbi_image *image);

    /* Routines that only add a constant to a uint64_t may be made counts, for as long as the tool
     * has put no other action anywhere. Callbacks see their sums after sdbi_deliver_counts. */
    bool defers_sums;

    /* For gdb's `monitor`. Returns whether it knows the command. It runs where gdb has stopped, and
     * sees the state of that slice so far. If it is known, it is repeated at the start of a slice
     * in each other lane that looks for stops, so it may change globals that decide on those. */
    bool (*debug_command)(const char *command, FILE *reply);

    /* The kernel's vDSO is an image too, with the path SDBI_VDSO_PATH. Its functions go by their
     * `__vdso_` names alone, so that a call by way of libc is not found twice under one name. */
    bool sees_vdso;

    /* Called before the running thread goes on, whenever more than its own instructions may have
     * happened: at least at the start of a slice or a window, after a switch of threads, and at the
     * first instruction of a signal's handler. sdbi_current_context has its registers. */
    void (*thread_resume)(const sdbi_resumption *since);
};

SDBI_PUBLIC extern const struct sdbi_tool sdbi_tool_definition;

/* For `setup`: the definition in use. A callback slows a run even if it does nothing, so one that
 * only some options need is best set here. No other member may change, nor may `reduce`. */
SDBI_PUBLIC struct sdbi_tool *sdbi_this_tool(void);

/* Makes this shared object a tool. The arguments initialise members of struct sdbi_tool. */
#define SDBI_TOOL(...)                                                 \
    _Pragma("GCC diagnostic ignored \"-Wmissing-field-initializers\"") \
        const struct sdbi_tool sdbi_tool_definition = {                \
            .api_version = SDBI_API_VERSION, .size = sizeof(struct sdbi_tool), __VA_ARGS__}

/* Not for tools. SDBI_TRY_ has the compiler check a routine's number of parameters. */
/* clang-format off */
#define SDBI_PICK_(r, a, b, c, d, e, f, g, h, i, j, k, l, chosen, ...) chosen
#define SDBI_FIRST_(first, ...) first
#define SDBI_REST_(first, ...) __VA_ARGS__
#define SDBI_VALUES_(...) (sdbi_values){ \
    SDBI_PICK_(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~), \
    {SDBI_PICK_(__VA_ARGS__, SDBI_REST_, SDBI_REST_, SDBI_REST_, SDBI_REST_, SDBI_REST_, \
        SDBI_REST_, SDBI_REST_, SDBI_REST_, SDBI_REST_, SDBI_REST_, SDBI_REST_, SDBI_REST_, \
        SDBI_NO_VALUE_, ~)(__VA_ARGS__)}}
#define SDBI_NO_VALUE_(first) {0, 0, 0, 0}
#define SDBI_ROUTINE_(...) (sdbi_routine *)(SDBI_FIRST_(__VA_ARGS__, ~)), SDBI_VALUES_(__VA_ARGS__)
#define SDBI_TRY_(...) (SDBI_FIRST_(__VA_ARGS__, ~)) SDBI_PICK_(__VA_ARGS__, \
    (0,0,0,0,0,0,0,0,0,0,0,0), (0,0,0,0,0,0,0,0,0,0,0), (0,0,0,0,0,0,0,0,0,0), \
    (0,0,0,0,0,0,0,0,0), (0,0,0,0,0,0,0,0), (0,0,0,0,0,0,0), (0,0,0,0,0,0), (0,0,0,0,0), \
    (0,0,0,0), (0,0,0), (0,0), (0), (), ~)
/* clang-format on */

#ifdef __cplusplus
}
#endif

#endif
