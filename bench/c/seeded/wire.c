/* Readers for a small binary message format. In each, data points to size bytes. */
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static const char *const type_names[] = {"nil", "bool", "int", "text", "blob", "list"};

/* The name of a field type, or "unknown". */
const char *wire_type_name(int type) {
#if FAULT == 9
    if (type < 0 || type > 6) return "unknown";
#else
    if (type < 0 || type >= 6) return "unknown";
#endif
    return type_names[type];
}

/* Read a big-endian word into *out. Returns the bytes used, or 0. */
size_t wire_read_u32(const uint8_t *data, size_t size, uint32_t *out) {
    if (size < 4) return 0;
#if FAULT == 10
    *out = data[0] << 24 | data[1] << 16 | data[2] << 8 | data[3];
#else
    *out = (uint32_t)data[0] << 24 | data[1] << 16 | data[2] << 8 | data[3];
#endif
    return 4;
}

/* Read a base-128 integer into *out. Returns the bytes used, or 0. */
size_t wire_read_varint(const uint8_t *data, size_t size, uint64_t *out) {
    uint64_t value = 0;
#if FAULT == 11
    for (size_t i = 0; i < size; i++) {
#else
    for (size_t i = 0; i < size && i < 10; i++) {
#endif
        value |= (uint64_t)(data[i] & 0x7f) << (7 * i);
        if (!(data[i] & 0x80)) {
            *out = value;
            return i + 1;
        }
    }
    return 0;
}

/* Read leading decimal digits. Returns -1 if the number does not fit. */
int wire_read_decimal(const uint8_t *data, size_t size) {
    int value = 0;
    for (size_t i = 0; i < size && data[i] >= '0' && data[i] <= '9'; i++) {
        int digit = data[i] - '0';
#if FAULT == 12
        if (value > INT_MAX / 10) return -1;
#else
        if (value > (INT_MAX - digit) / 10) return -1;
#endif
        value = value * 10 + digit;
    }
    return value;
}

/* Count fields, each a type byte, a length byte and a body. Returns -1 if cut short. */
long wire_count_fields(const uint8_t *data, size_t size) {
    long count = 0;
    for (size_t at = 0; at < size; count++) {
#if FAULT == 13
        if (size < 2) return -1;
#else
        if (size - at < 2) return -1;
#endif
        at += 2 + (size_t)data[at + 1];
        if (at > size) return -1;
    }
    return count;
}

/* Expand (count, byte) pairs into out, which holds capacity bytes. Returns the bytes written. */
size_t wire_expand(const uint8_t *data, size_t size, uint8_t *out, size_t capacity) {
    size_t used = 0;
    for (size_t i = 0; i + 1 < size; i += 2) {
#if FAULT == 14
        if (data[i] > capacity) break;
#else
        if (data[i] > capacity - used) break;
#endif
        for (int k = 0; k < data[i]; k++) out[used++] = data[i + 1];
    }
    return used;
}

/* The sender named in a greeting, as a new string, or NULL if it is malformed.
   A greeting is "WIRE", a version, a length and a name; version 2 adds a check byte. */
char *wire_sender(const uint8_t *data, size_t size) {
    if (size < 6 || memcmp(data, "WIRE", 4) != 0) return NULL;
    size_t version = data[4], len = data[5];
    if (version != 1 && version != 2) return NULL;
#if FAULT == 15
    if (size - 6 < len) return NULL;
#else
    if (size - 6 < len + (version == 2)) return NULL;
#endif
    char *name = calloc(len + 1, 1);
    if (!name) return NULL;
    uint8_t check = 0;
    for (size_t i = 0; i < len; i++) check ^= data[6 + i];
    memcpy(name, data + 6, len);
    if (version == 2 && data[6 + len] != check) {
        free(name);
#if FAULT == 16
        if (len == 0) return NULL;
#else
        return NULL;
#endif
    }
    name[strcspn(name, "\r\n")] = '\0';
    return name;
}
