/* The byte form. Every byte string is a script, and small values take one byte, so a mutation
 * mostly turns a script into a similar one. docs/scripts.md gives the layout. */
#include "script/formats.h"

static const uint8_t magic[] = {0x89, 'P', 'K', 'T'};

/* The low six bits of an operation's first byte. The first codes each name one kind. Codes
 * from CODE_COMMON on repeat the commonest kinds, and those between are kept for later kinds. */
enum { CODE_THREAD = 30, CODE_OFFSET = 31, CODE_COMMON = 32, CODE_BITS = 6, SHORT_THREADS = 4 };
static const uint8_t common_kinds[8] = {SCRIPT_ALLOC, SCRIPT_FREE,    SCRIPT_ALLOC, SCRIPT_REALLOC,
                                        SCRIPT_FREE,  SCRIPT_ALIGNED, SCRIPT_ALLOC, SCRIPT_FREE};
/* Codes are stored, so a new kind goes at the end. */
static const uint8_t coded_kinds[] = {
    SCRIPT_ALLOC,      SCRIPT_CALLOC,   SCRIPT_ALIGNED, SCRIPT_REALLOC,  SCRIPT_FREE,
    SCRIPT_FREE_SIZED, SCRIPT_SIZE,     SCRIPT_LARGEST, SCRIPT_EXTEND,   SCRIPT_FAIL,
    SCRIPT_ITERATE,    SCRIPT_CHECK,    SCRIPT_TRIM,    SCRIPT_EXIT,     SCRIPT_OVERFLOW,
    SCRIPT_UNDERFLOW,  SCRIPT_FLIP,     SCRIPT_WRITE,   SCRIPT_SCRIBBLE, SCRIPT_FORK,
    SCRIPT_RACE,       SCRIPT_MAPPINGS, SCRIPT_FORGE,   SCRIPT_SABOTAGE, SCRIPT_ANOTHER,
    SCRIPT_BURST,
};
_Static_assert(sizeof coded_kinds == SCRIPT_KIND_COUNT &&
                   (int)SCRIPT_KIND_COUNT <= (int)CODE_THREAD,
               "each kind has a code");

/* A number's first byte is its value, or one of these. */
enum {
    NUMBER_13_BITS = 0xC0,    /* five high bits here, then a byte */
    NUMBER_20_BITS = 0xE0,    /* four high bits here, then two bytes */
    NUMBER_NEAR_POWER = 0xF0, /* an exponent of two, then a signed byte to add */
    NUMBER_NEAR_MAX = 0xF8,   /* a byte to subtract from the largest */
    NUMBER_32_BITS = 0xFC,
    NUMBER_64_BITS = 0xFE,
};

/* An id's first byte is the id, modulo SHORT_IDS, or one of these. */
enum { SHORT_IDS = 64, ID_SPECIAL = 0xF0, ID_16_BITS = 0xF5, ID_32_BITS = 0xFB };

enum { SETTING_BITS = 5 };
_Static_assert(SCRIPT_SETTING_COUNT < 1 << SETTING_BITS, "each setting has a key");

/* Writes nearly always have an offset, so theirs needs no prefix. */
static bool has_inline_offset(script_kind kind) {
    return kind == SCRIPT_FLIP || kind == SCRIPT_WRITE || kind == SCRIPT_SCRIBBLE;
}

/* Reads little-endian. Past the end it gives zeros, and leaves the position there too. */
static uint64_t take(script_reader *reader, unsigned count) {
    uint64_t value = 0;
    for (unsigned i = 0; i < count; i++, reader->position++) {
        if (reader->position < reader->size) {
            value |= (uint64_t)reader->data[reader->position] << (8 * i);
        }
    }
    return value;
}

static uint64_t take_number(script_reader *reader, uint64_t max) {
    const uint64_t first = take(reader, 1);
    uint64_t value = first;
    if (first >= NUMBER_32_BITS) {
        value = take(reader, first >= NUMBER_64_BITS ? 8 : 4);
    } else if (first >= NUMBER_NEAR_MAX) {
        value = UINT64_MAX - take(reader, 1);
    } else if (first >= NUMBER_NEAR_POWER) {
        value = UINT64_C(1) << (take(reader, 1) % 64);
        value += (uint64_t)(int8_t)take(reader, 1);
    } else if (first >= NUMBER_20_BITS) {
        value = (first - NUMBER_20_BITS) << 16 | take(reader, 2);
    } else if (first >= NUMBER_13_BITS) {
        value = (first - NUMBER_13_BITS) << 8 | take(reader, 1);
    }
    return value <= max ? value : value % (max + 1);
}

static int32_t take_offset(script_reader *reader) {
    const uint32_t folded = (uint32_t)take_number(reader, UINT32_MAX);
    return folded % 2 == 0 ? (int32_t)(folded / 2) : -1 - (int32_t)(folded / 2);
}

static script_id take_id(script_reader *reader) {
    const script_id first = (script_id)take(reader, 1);
    if (first >= ID_16_BITS) {
        const script_id id = (script_id)take(reader, first >= ID_32_BITS ? 4 : 2);
        return id <= SCRIPT_ID_MAX ? id : SCRIPT_ID_NULL;
    }
    return first >= ID_SPECIAL ? SCRIPT_ID_NULL + (first - ID_SPECIAL) : first % SHORT_IDS;
}

static bool is_whole(script_reader *reader, const char *part) {
    if (reader->position <= reader->size) {
        return true;
    }
    reader->position = reader->size;
    if (!reader->lenient) {
        script_reject(&reader->error, "the file is cut off inside %s", part);
    }
    return false;
}

bool script_has_bytes_prefix(const uint8_t *data, size_t size) {
    return size >= sizeof magic && __builtin_memcmp(data, magic, sizeof magic) == 0;
}

static bool take_prefix(script_reader *reader) {
    reader->position = sizeof magic;
    const uint64_t version = take(reader, 1);
    const uint64_t target = take(reader, 1);
    if (reader->position > reader->size) {
        return true; /* the caller sees that it is cut off */
    }
    if (reader->lenient) {
        return version <= SCRIPT_VERSION || script_check_version(version, &reader->error);
    }
    if (!script_check_version(version, &reader->error)) {
        return false;
    }
    if (target >= SCRIPT_TARGET_COUNT) {
        return script_reject(&reader->error, "unknown target number %u", (unsigned)target);
    }
    reader->header.target = (script_target)target;
    return true;
}

bool script_bytes_begin(script_reader *reader) {
    reader->line = 1;
    if (script_has_bytes_prefix(reader->data, reader->size) && !take_prefix(reader)) {
        return false;
    }
    for (uint64_t left = take(reader, 1) % (1 << SETTING_BITS); left > 0; left--) {
        const uint64_t key = take(reader, 1) % (1 << SETTING_BITS);
        if (key < SCRIPT_SETTING_COUNT) {
            reader->header.settings[key] = take_number(reader, script_settings[key].max);
        } else {
            take_number(reader, UINT64_MAX);
        }
    }
    return is_whole(reader, "the header") || reader->lenient;
}

bool script_bytes_next(script_reader *reader, script_op *op) {
    if (reader->position == reader->size) {
        return false;
    }
    reader->line++;
    uint32_t long_thread = 0;
    int32_t offset = 0;
    uint32_t first = 0;
    uint32_t code = 0;
    do {
        first = (uint32_t)take(reader, 1);
        code = first % (1 << CODE_BITS);
        if (code == CODE_THREAD) {
            long_thread = (uint32_t)take_number(reader, UINT32_MAX);
        } else if (code == CODE_OFFSET) {
            offset = take_offset(reader);
        }
    } while (code >= SCRIPT_KIND_COUNT && code < CODE_COMMON);

    *op = (script_op){
        .kind = (script_kind)(code < CODE_COMMON ? coded_kinds[code]
                                                 : common_kinds[code % sizeof common_kinds]),
        .thread = long_thread != 0 ? long_thread : first >> CODE_BITS,
    };
    const script_kind_info *const info = &script_kinds[op->kind];
    if (info->takes != SCRIPT_TAKES_NOTHING) {
        op->id = take_id(reader);
    }
    if (info->takes == SCRIPT_TAKES_POINTER) {
        op->offset = has_inline_offset(op->kind) ? take_offset(reader) : offset;
    }
    for (size_t i = 0; i < script_operand_count(op->kind); i++) {
        script_operand_set(op, &info->operands[i], take_number(reader, info->operands[i].max));
    }
    return is_whole(reader, "an operation");
}

static uint8_t *put(uint8_t *out, uint64_t first, uint64_t rest, unsigned count) {
    *out++ = (uint8_t)first;
    for (unsigned i = 0; i < count; i++) {
        *out++ = (uint8_t)(rest >> (8 * i));
    }
    return out;
}

static uint8_t *put_number(uint8_t *out, uint64_t value) {
    if (value < NUMBER_13_BITS) {
        return put(out, value, 0, 0);
    }
    if (value < 1 << 13) {
        return put(out, NUMBER_13_BITS + (value >> 8), value, 1);
    }
    if (value < 1 << 20) {
        return put(out, NUMBER_20_BITS + (value >> 16), value, 2);
    }
    if (UINT64_MAX - value <= UINT8_MAX) {
        return put(out, NUMBER_NEAR_MAX, UINT64_MAX - value, 1);
    }
    const uint64_t exponent = 63 - (uint64_t)__builtin_clzll(value - (uint64_t)INT8_MIN);
    const uint64_t excess = value - (UINT64_C(1) << exponent);
    if (excess - (uint64_t)INT8_MIN <= UINT8_MAX) {
        return put(out, NUMBER_NEAR_POWER, excess << 8 | exponent, 2);
    }
    return value <= UINT32_MAX ? put(out, NUMBER_32_BITS, value, 4)
                               : put(out, NUMBER_64_BITS, value, 8);
}

static uint8_t *put_offset(uint8_t *out, int32_t offset) {
    return put_number(out, offset >= 0 ? 2 * (uint64_t)offset : 2 * (uint64_t)(-1 - offset) + 1);
}

static uint8_t *put_id(uint8_t *out, script_id id) {
    if (id < SHORT_IDS) {
        return put(out, id, 0, 0);
    }
    if (id > SCRIPT_ID_MAX) {
        return put(out, ID_SPECIAL + (id - SCRIPT_ID_NULL), 0, 0);
    }
    return id <= UINT16_MAX ? put(out, ID_16_BITS, id, 2) : put(out, ID_32_BITS, id, 4);
}

size_t script_header_to_bytes(const script_header *header, uint8_t out[SCRIPT_HEADER_MAX]) {
    __builtin_memcpy(out, magic, sizeof magic);
    uint8_t *const count = put(out + sizeof magic, SCRIPT_VERSION, header->target, 1);
    uint8_t *end = put(count, 0, 0, 0);
    for (script_setting each = 0; each < SCRIPT_SETTING_COUNT; each++) {
        if (header->settings[each] != 0) {
            end = put_number(put(end, each, 0, 0), header->settings[each]);
            ++*count;
        }
    }
    return (size_t)(end - out);
}

static uint32_t code_of(script_kind kind) {
    uint32_t code = 0;
    while (coded_kinds[code] != kind) {
        code++;
    }
    return code;
}

size_t script_op_to_bytes(const script_op *op, uint8_t out[SCRIPT_OP_MAX]) {
    const script_kind_info *const info = &script_kinds[op->kind];
    uint8_t *end = out;
    const bool short_thread = op->thread < SHORT_THREADS;
    if (!short_thread) {
        end = put_number(put(end, CODE_THREAD, 0, 0), op->thread);
    }
    if (op->offset != 0 && !has_inline_offset(op->kind)) {
        end = put_offset(put(end, CODE_OFFSET, 0, 0), op->offset);
    }
    end = put(end, (short_thread ? op->thread << CODE_BITS : 0) | code_of(op->kind), 0, 0);
    if (info->takes != SCRIPT_TAKES_NOTHING) {
        end = put_id(end, op->id);
    }
    if (has_inline_offset(op->kind)) {
        end = put_offset(end, op->offset);
    }
    for (size_t i = 0; i < script_operand_count(op->kind); i++) {
        end = put_number(end, script_operand_get(op, &info->operands[i]));
    }
    return (size_t)(end - out);
}
