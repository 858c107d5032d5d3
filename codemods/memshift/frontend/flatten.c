/* Walks libclang's tree into rows of integers, which Python reads in one go.
 * The declarations repeat libclang's stable ABI, so that no header of clang's is needed. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED
#endif

/* A compiler for another word size would build what Python cannot load. */
typedef char compile_for_the_word_size_of_python[sizeof(void *) == 8 ? 1 : -1];

typedef struct { int kind, extra; const void *data[3]; } Cursor;
typedef struct { int kind; void *data[2]; } Type;
typedef struct { const void *data[2]; unsigned raw; } Location;
typedef struct { const void *data[2]; unsigned begin, end; } Range;
typedef struct { const void *data; unsigned flags; } String;
typedef int Visitor(Cursor, Cursor, void *);
typedef void Placer(Location, void **, unsigned *, unsigned *, unsigned *);

/* In the order of _CALLS in flatten.py. */
static struct {
    unsigned (*visit)(Cursor, Visitor *, void *);
    Type (*type)(Cursor);
    Type (*canonical_type)(Type);
    Type (*unqualified)(Type);
    Type (*element)(Type);
    long long (*size)(Type);
    unsigned (*is_const)(Type);
    String (*type_spelling)(Type);
    Cursor (*referenced)(Cursor);
    Cursor (*canonical)(Cursor);
    String (*spelling)(Cursor);
    int (*linkage)(Cursor);
    unsigned (*is_definition)(Cursor);
    long long (*field_offset)(Cursor);
    int (*binary)(Cursor);
    int (*unary)(Cursor);
    Location (*location)(Cursor);
    Range (*extent)(Cursor);
    Location (*start)(Range);
    Location (*end)(Range);
    Placer *in_file, *spelled, *expanded;
    String (*file_name)(void *);
    const char *(*text)(String);
    void (*dispose_text)(String);
    void *(*evaluate)(Cursor);
    int (*result_kind)(void *);
    long long (*result_value)(void *);
    void (*dispose_result)(void *);
} clang;

enum {
    FIELD = 6, ENUM_CONSTANT = 7, VARIABLE = 9, LAST_DECLARATION = 39, TYPE_NAME = 43,
    FIELD_NAME = 47, CAPTURE = 50, UNEXPOSED = 100, NAME = 101, MEMBER = 102, INTEGER = 106,
    FLOATING = 107, STRING = 109, CHARACTER = 110, PARENTHESES = 111, UNARY = 112, BINARY = 114,
    COMPOUND_ASSIGNMENT = 115, CONDITIONAL = 116, CAST = 117, LIST = 119, BOOLEAN = 130,
    SIZE_OF = 136, LAST_EXPRESSION = 199, FIRST_DIRECTIVE = 500,
    LAST_DIRECTIVE = 503
};
enum { VOID_TYPE = 2, POINTER_TYPE = 101, RECORD_TYPE = 105, ENUM_TYPE = 106 };
enum { ARRAY_TYPE = 112, OPEN_ARRAY_TYPE = 114 };
enum { NO_LINKAGE = 1, EXTERNAL_LINKAGE = 4, CONTINUE = 1, SHAPES = 13, CACHED = 1 << 13 };
#define NO_VALUE INT64_MIN

/* A node follows its children. */
typedef struct {
    int64_t kind, children, type, declaration, operator, value;
    int64_t file, offset, spelled_file, spelled_offset;
    Cursor cursor;
} Row;

typedef struct {
    int64_t children;
    int all_constant, names_field;
    Cursor last;
    uint64_t shape, shapes[SHAPES];
    int drops_scalars, drops_lists; /* in a table, whose constants cannot matter */
} Parent;

static Row *rows;
static size_t count, capacity;
static int keeps_conversions;
static struct { const void *key; uint64_t hash; } cache[CACHED];

static Row *add_row(Cursor cursor)
{
    if (count == capacity && !(rows = realloc(rows, (capacity += capacity + 1024) * sizeof *rows)))
        abort();
    rows[count] = (Row){.kind = cursor.kind, .value = NO_VALUE, .cursor = cursor};
    return &rows[count++];
}

static int64_t value_of(Cursor cursor)
{
    void *result = clang.evaluate(cursor);
    int64_t value = result && clang.result_kind(result) == 1 ? clang.result_value(result) : NO_VALUE;
    if (result)
        clang.dispose_result(result);
    return value;
}

static void place(Placer *placer, Location location, int64_t *file, int64_t *offset)
{
    void *handle;
    unsigned bytes;
    placer(location, &handle, NULL, NULL, &bytes);
    *file = (intptr_t)handle, *offset = bytes;
}

static int is_integer(Type type) { return (type.kind >= 3 && type.kind <= 20) || type.kind == ENUM_TYPE; }
static int is_number(Type type) { return is_integer(type) || (type.kind >= 21 && type.kind <= 23); }
static int is_array(Type type) { return type.kind == ARRAY_TYPE || type.kind == OPEN_ARRAY_TYPE; }
static Type plain_type(Cursor cursor) { return clang.canonical_type(clang.type(cursor)); }

static int is_constant(const Row *row)
{
    return row->kind == INTEGER || row->kind == FLOATING;
}

/* Whether it only loads its operand, or widens it. */
static int changes_nothing(Type type, const Row *operand)
{
    Type from = plain_type(operand->cursor);
    if (operand->kind < UNEXPOSED || operand->kind > LAST_EXPRESSION)
        return 0;
    if (is_integer(type) && is_integer(from))
        return clang.size(type) >= clang.size(from);
    return (is_number(type) || type.kind == POINTER_TYPE) && from.kind &&
           type.data[0] == clang.unqualified(from).data[0];
}

/* Where a va_list is a `char *`, taking a `char *` from it looks like a load but for its place. */
static int is_va_arg(Cursor cursor, Type type, Cursor operand)
{
    return type.kind == POINTER_TYPE && clang.location(cursor).raw != clang.location(operand).raw;
}

static int folds(Cursor cursor, Type type, const Parent *own)
{
    Cursor named;
    switch (cursor.kind) {
    case INTEGER: case FLOATING: case CHARACTER: case BOOLEAN:
        return 1;
    case NAME:
        named = clang.referenced(cursor);
        return named.kind == ENUM_CONSTANT && !own->children;
    case UNEXPOSED: case PARENTHESES: case UNARY: case BINARY: case CONDITIONAL: case CAST:
        return own->children && own->all_constant && is_number(type);
    }
    return 0;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 29;
}

/* For literals, in any casts and lists: a hash of all but their values. For anything else, 0. */
static uint64_t shape_of(Cursor cursor, Type type, const Parent *own)
{
    uint64_t shape = mix(own->shape, (uint64_t)cursor.kind);
    switch (own->shape ? cursor.kind : 0) {
    case STRING: case UNEXPOSED: case PARENTHESES: case LIST: case TYPE_NAME:
        return shape;
    case CAST:
        return mix(shape, (uintptr_t)type.data[0]);
    case FIELD_NAME:
        return mix(shape, (uintptr_t)clang.referenced(cursor).data[0]);
    }
    return 0;
}

/* A table's elements are one place, to which a second literal of one shape adds nothing. */
static int repeats(Parent *table, uint64_t shape)
{
    uint64_t *seen = &table->shapes[shape % SHAPES], before = *seen;
    *seen = shape;
    return before == shape;
}

static int visit(Cursor cursor, Cursor above, void *data)
{
    Parent *parent = data, own = {.all_constant = 1, .shape = 1};
    int kind = cursor.kind, is_expression = kind >= UNEXPOSED && kind <= LAST_EXPRESSION;
    Type type = is_expression ? plain_type(cursor) : (Type){0};
    size_t first = count;
    (void)above;
    if (kind == LIST && is_array(type)) {
        Type element = type;
        while (is_array(element))
            element = clang.element(element);
        own.drops_lists = 1, own.drops_scalars = element.kind != RECORD_TYPE;
    }
    clang.visit(cursor, visit, &own);
    int is_folded = is_expression && folds(cursor, type, &own);
    int is_designated = kind == UNEXPOSED && type.kind == VOID_TYPE && own.children > 1;
    int is_whole = kind == LIST || (is_designated && own.children == 2 && rows[count - 1].kind == LIST);
    int is_element = parent->drops_scalars || (parent->drops_lists && is_whole);
    int is_constant_element = is_folded || ((is_designated || kind == LIST) && own.all_constant);
    uint64_t shape = is_folded ? INTEGER : shape_of(cursor, type, &own);
    if (is_element && (is_constant_element || (shape && repeats(parent, shape)))) {
        count = first;
        return CONTINUE;
    }
    /* Where braces are left out, a later list can be part of an element, and has to keep its place. */
    parent->drops_lists &= is_whole || parent->drops_scalars;
    parent->children++;
    parent->last = cursor;
    parent->shape = shape && parent->shape ? mix(parent->shape, shape) : 0;
    parent->names_field |= kind == FIELD_NAME;
    if (is_folded) {
        count = first;
        add_row(cursor)->kind = is_integer(type) ? INTEGER : FLOATING;
        return CONTINUE;
    }
    parent->all_constant &= kind == TYPE_NAME || (kind == LIST && own.all_constant);
    if (own.children == 1 && ((kind == PARENTHESES && type.kind != RECORD_TYPE) ||
        (kind == UNEXPOSED && !keeps_conversions && changes_nothing(type, &rows[count - 1]) &&
         !is_va_arg(cursor, type, own.last))))
        return CONTINUE;
    Row *row = add_row(cursor);
    row->children = own.children;
    if (kind == SIZE_OF || (kind == UNEXPOSED && own.names_field && is_integer(type)))
        row->value = value_of(cursor);
    return CONTINUE;
}

static uint64_t hash_text(String string)
{
    uint64_t hash = 1;
    for (const char *text = clang.text(string); text && *text; text++)
        hash = mix(hash, (unsigned char)*text);
    clang.dispose_text(string);
    return hash;
}

/* The slot for a key's hash, which is 0 until the caller fills it in. */
static uint64_t *cached(const void *key)
{
    size_t index = mix(0, (uintptr_t)key) % CACHED;
    if (cache[index].key != key)
        cache[index].key = key, cache[index].hash = 0;
    return &cache[index].hash;
}

static uint64_t hash_file(int64_t file)
{
    uint64_t *hash = cached((void *)(intptr_t)file);
    if (!*hash && file) {
        /* Units reach one header by many paths. */
        String name = clang.file_name((void *)(intptr_t)file);
        const char *text = clang.text(name), *slash = text ? strrchr(text, '/') : NULL;
        for (text = slash ? slash + 1 : text; text && *text; text++)
            *hash = mix(*hash, (unsigned char)*text);
        clang.dispose_text(name);
    }
    return *hash;
}

static uint64_t hash_type(Type type)
{
    uint64_t *hash = cached(type.data[0]);
    if (!*hash && type.kind)
        *hash = hash_text(clang.type_spelling(clang.canonical_type(type)));
    return *hash;
}

static uint64_t hash_declaration(Cursor declaration)
{
    uint64_t hash = *cached(declaration.data[0]);
    if (!hash) {
        int64_t file, offset;
        hash = hash_text(clang.spelling(declaration));
        if (declaration.kind == FIELD)
            hash = mix(hash, (uint64_t)clang.field_offset(declaration));
        if (declaration.kind == FIELD || clang.linkage(declaration) != EXTERNAL_LINKAGE) {
            place(clang.expanded, clang.location(declaration), &file, &offset);
            hash = mix(mix(hash, hash_file(file)), (uint64_t)offset);
        }
        *cached(declaration.data[0]) = hash;
    }
    return hash;
}

/* Left until now, so that it is not spent on the nodes that were dropped. */
static uint64_t describe(Row *row)
{
    Cursor cursor = row->cursor;
    Type type = clang.type(cursor);
    int kind = (int)row->kind;
    uint64_t hash = mix(mix(hash_type(type), (uint64_t)kind), (uint64_t)row->children);
    row->type = (intptr_t)type.data[0];
    if (is_constant(row))
        return mix(hash, (uint64_t)(row->value = kind == INTEGER ? value_of(cursor) : NO_VALUE));
    if (kind == BINARY || kind == COMPOUND_ASSIGNMENT)
        row->operator = clang.binary(cursor);
    else if (kind == UNARY)
        row->operator = clang.unary(cursor);
    else if (kind <= CAPTURE || kind == NAME || kind == MEMBER) {
        Cursor named = clang.referenced(cursor);
        if (named.kind <= LAST_DECLARATION) {
            named = clang.canonical(named);
            row->declaration = (intptr_t)named.data[0];
            hash = mix(hash, hash_declaration(named));
        }
        if (kind == NAME && named.kind == VARIABLE && clang.linkage(named) != NO_LINKAGE &&
            is_integer(clang.canonical_type(type)) && clang.is_const(type))
            row->value = value_of(cursor);
    }
    Location location = clang.location(cursor);
    place(clang.in_file, location, &row->file, &row->offset);
    place(clang.spelled, location, &row->spelled_file, &row->spelled_offset);
    hash = mix(mix(hash, (uint64_t)row->operator), (uint64_t)row->value);
    hash = mix(mix(hash, hash_file(row->file)), (uint64_t)row->offset);
    return row->spelled_file ? mix(hash, (uint64_t)row->spelled_offset) : hash;
}

static int list(Cursor cursor, Cursor above, void *data)
{
    (void)above, (void)data;
    if (cursor.kind < FIRST_DIRECTIVE || cursor.kind > LAST_DIRECTIVE) {
        Row *row = add_row(cursor);
        Range extent = clang.extent(cursor);
        row->type = (intptr_t)clang.type(cursor).data[0];
        row->declaration = (intptr_t)clang.canonical(cursor).data[0];
        row->operator = clang.linkage(cursor);
        row->value = clang.is_definition(cursor);
        place(clang.expanded, clang.start(extent), &row->file, &row->offset);
        place(clang.in_file, clang.end(extent), &row->spelled_file, &row->spelled_offset);
    }
    return CONTINUE;
}

EXPORTED void start_unit(void *const *calls, int is_cxx)
{
    memcpy(&clang, calls, sizeof clang);
    memset(cache, 0, sizeof cache);
    keeps_conversions = is_cxx;
}

/* A cursor's children, each with its linkage, whether it is a definition, and its two ends. */
EXPORTED Row *list_children(const Cursor *cursor, size_t *length)
{
    count = 0;
    clang.visit(*cursor, list, NULL);
    *length = count;
    return rows;
}

EXPORTED Row *flatten(const Cursor *cursor, size_t *length, uint64_t *digest)
{
    Parent top = {0};
    count = 0;
    visit(*cursor, *cursor, &top);
    *digest = 0;
    for (size_t index = 0; index < count; index++)
        *digest = mix(*digest, describe(&rows[index]));
    *length = count;
    return rows;
}
