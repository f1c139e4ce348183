/* The API's view of an image: its headers, sections, symbols, functions and lines. */
#include "slice/plan/program/images.h"
#include "tools/sdk/tool.h"

#include <elf.h>

sdbi_header sdbi_image_header(const sdbi_image *image)
{
    sdbi_header header = image->file->header;
    header.entry += image->bias;
    return header;
}

bool sdbi_image_section(sdbi_image *image, size_t index, sdbi_section *section)
{
    const sdbi_section *found = symbol_file_section(image->file, index);
    if (found == NULL)
        return false;
    *section = *found;
    section->address = found->flags & SHF_ALLOC ? found->address + image->bias : 0;
    return true;
}

const uint8_t *sdbi_image_section_bytes(sdbi_image *image, size_t index)
{
    return symbol_file_section_bytes(image->file, index);
}

bool sdbi_image_symbol(sdbi_image *image, size_t index, sdbi_symbol *symbol)
{
    symbol_file_functions(image->file);
    const struct symbol *found = utarray_eltptr(image->file->symbols, index);
    if (found != NULL)
        *symbol = (sdbi_symbol){.name = found->name,
                                .address = found->address + image->bias,
                                .size = found->is_label ? 0 : found->size,
                                .is_function = found->is_function,
                                .is_resolver = found->is_resolver,
                                .is_dynamic = found->is_dynamic};
    return found != NULL;
}

bool sdbi_image_variable(sdbi_image *image, uint64_t address, sdbi_symbol *variable)
{
    const struct symbol *found = symbol_file_find_variable(image->file, address - image->bias);
    if (found != NULL)
        *variable = (sdbi_symbol){.name = found->name,
                                  .address = found->address + image->bias,
                                  .size = found->size,
                                  .is_dynamic = found->is_dynamic};
    return found != NULL;
}

sdbi_function *sdbi_image_function(sdbi_image *image, size_t index)
{
    const UT_array *symbols = symbol_file_functions(image->file);
    if (index >= utarray_len(symbols))
        return NULL;
    if (image->functions == NULL)
        image->functions = tool_allocate(utarray_len(symbols) * sizeof *image->functions);
    struct sdbi_function *function = &image->functions[index];
    function->image = image;
    function->symbol = _utarray_eltptr(symbols, index);
    return function;
}

struct sdbi_function *image_function_at(struct sdbi_image *image, guest_addr address)
{
    return sdbi_image_function(image,
                               symbol_file_find_function(image->file, address - image->bias));
}

sdbi_function *sdbi_function_at(uint64_t address)
{
    struct sdbi_image *image = sdbi_image_at(address);
    return image != NULL ? image_function_at(image, address) : NULL;
}

bool sdbi_image_code(sdbi_image *image, uint64_t address, sdbi_code *code)
{
    const struct symbol *unnamed = symbol_file_find_unnamed(image->file, address - image->bias);
    struct sdbi_function *function = unnamed == NULL ? image_function_at(image, address) : NULL;
    const struct symbol *symbol = function != NULL ? function->symbol : unnamed;
    if (symbol != NULL)
        *code = (sdbi_code){function != NULL ? sdbi_function_name(function) : symbol->name,
                            symbol->address + image->bias, symbol->size, symbol->is_stub};
    return symbol != NULL;
}

sdbi_function *sdbi_image_add_function(sdbi_image *image, uint64_t address, uint64_t size)
{
    struct sdbi_function *function = image_function_at(image, address);
    if (function != NULL && sdbi_function_address(function) == address &&
        !function->symbol->is_resolver)
        return function;
    HASH_FIND(hh, image->added, &address, sizeof address, function);
    if (function != NULL)
        return function;
    struct symbol *symbol = tool_allocate(sizeof *symbol);
    *symbol = (struct symbol){
        .name = "", .address = address - image->bias, .size = size, .is_function = true};
    function = tool_allocate(sizeof *function);
    *function = (struct sdbi_function){
        .image = image, .symbol = symbol, .is_added = true, .address = address};
    HASH_ADD(hh, image->added, address, sizeof address, function);
    return function;
}

sdbi_source sdbi_image_source(sdbi_image *image, uint64_t address)
{
    return symbol_file_find_line(image->file, address - image->bias);
}

sdbi_source sdbi_source_at(uint64_t address)
{
    struct sdbi_image *image = sdbi_image_at(address);
    return image != NULL ? sdbi_image_source(image, address) : (sdbi_source){0};
}

sdbi_source sdbi_inlined_call_at(uint64_t address, size_t depth)
{
    struct sdbi_image *image = sdbi_image_at(address);
    return image != NULL ? symbol_file_find_inlined_call(image->file, address - image->bias, depth)
                         : (sdbi_source){0};
}

void sdbi_image_each_line(sdbi_image *image,
                          void (*take)(void *context, uint64_t address, sdbi_source source),
                          void *context)
{
    symbol_file_each_line(image->file, image->bias, take, context);
}

sdbi_function *sdbi_image_find_function(sdbi_image *image, const char *symbol)
{
    UT_array namesakes = {.icd.sz = sizeof(void *)};
    const struct symbol *found = symbol_file_find_namesakes(image->file, symbol, &namesakes);
    struct sdbi_function *function =
        found != NULL ? image_function_at(image, found->address + image->bias) : NULL;
    if (function != NULL && function->symbol->is_resolver && !found->is_resolver)
        function = sdbi_image_add_function(image, found->address + image->bias, found->size);
    UT_FOREACH (const struct symbol *, each, &namesakes) {
        if (function != NULL && image->being_announced)
            utarray_push_back(&image->sought, &((struct sought_function){function, *each}));
    }
    utarray_done(&namesakes);
    return function;
}

uint64_t sdbi_image_find_symbol(sdbi_image *image, const char *symbol)
{
    const struct symbol *found = symbol_file_find_name(image->file, symbol);
    return found != NULL ? found->address + image->bias : 0;
}

const char *sdbi_image_path(const sdbi_image *image)
{
    return image->path;
}

uint64_t sdbi_image_id(const sdbi_image *image)
{
    return image->file->id;
}

bool sdbi_image_is_main(const sdbi_image *image)
{
    return image->is_main;
}

uint64_t sdbi_image_start(const sdbi_image *image)
{
    return image->range.start;
}

uint64_t sdbi_image_end(const sdbi_image *image)
{
    return image->range.end;
}

uint64_t sdbi_image_bias(const sdbi_image *image)
{
    return image->bias;
}

const char *sdbi_function_name(sdbi_function *function)
{
    if (function->name == NULL)
        function->name = symbol_demangle(function->symbol->name);
    return function->name;
}

const char *sdbi_function_symbol(const sdbi_function *function)
{
    return function->symbol->name;
}

uint64_t sdbi_function_address(const sdbi_function *function)
{
    return function->symbol->address + function->image->bias;
}

uint64_t sdbi_function_size(const sdbi_function *function)
{
    return function->symbol->size;
}

sdbi_image *sdbi_function_image(const sdbi_function *function)
{
    return function->image;
}
