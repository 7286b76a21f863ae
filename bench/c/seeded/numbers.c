/* Integer arithmetic. */
#include <assert.h>
#include <limits.h>
#include <stdint.h>

/* The greatest common divisor of the magnitudes of a and b. */
unsigned num_gcd(int a, int b) {
#if FAULT == 25
    unsigned x = a < 0 ? -a : a;
#else
    unsigned x = a < 0 ? 0u - (unsigned)a : (unsigned)a;
#endif
    unsigned y = b < 0 ? 0u - (unsigned)b : (unsigned)b;
    while (y) {
        unsigned rest = x % y;
        x = y;
        y = rest;
    }
    return x;
}

/* The least common multiple, or 0 if either argument is 0. */
uint64_t num_lcm(int a, int b) {
    int64_t product = (int64_t)a * b;
    if (product < 0) product = -product;
#if FAULT == 26
    return (uint64_t)product / num_gcd(a, b);
#else
    return product ? (uint64_t)product / num_gcd(a, b) : 0;
#endif
}

/* The remainder of a / b, with the sign of b. */
int num_floor_mod(int a, int b) {
    assert(b != 0);
#if FAULT == 27
    if (b == 1) return 0;
#else
    if (b == 1 || b == -1) return 0;
#endif
    int rest = a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* The number of pages that hold the given items. */
int num_pages(int items, int per_page) {
    assert(items >= 0 && per_page > 0);
#if FAULT == 28
    return (items + per_page - 1) / per_page;
#else
    return items / per_page + (items % per_page != 0);
#endif
}

/* The width bits of word that start at offset, or 0 if they do not all fit. */
uint32_t num_bit_field(uint32_t word, int offset, int width) {
    if (offset < 0 || width <= 0 || offset > 32 - width) return 0;
#if FAULT == 29
    uint32_t mask = (1u << width) - 1;
#else
    uint32_t mask = UINT32_MAX >> (32 - width);
#endif
    return word >> offset & mask;
}

/* Round to the nearest int, clamping at the limits. NaN gives 0. */
int num_round(float x) {
    if (x != x) return 0;
#if FAULT == 30
    if (x > (float)INT_MAX) return INT_MAX;
#else
    if (x >= (float)INT_MAX) return INT_MAX;
#endif
    if (x <= (float)INT_MIN) return INT_MIN;
    return (int)(x < 0 ? x - 0.5 : x + 0.5);
}

/* The largest int whose square is at most n. */
int num_sqrt(int n) {
    assert(n >= 0);
    int low = 0, high = n < 65536 ? n : 65536;
    while (low < high) {
        int middle = low + (high - low + 1) / 2;
#if FAULT == 31
        if (middle * middle <= n) low = middle;
#else
        if (middle <= n / middle) low = middle;
#endif
        else high = middle - 1;
    }
    return low;
}

/* Seconds from the start of 1970 to the start of a day, or -1 for a date out of range. */
int64_t num_timestamp(int year, int month, int day) {
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    if (year < 1970 || year > 2099 || month < 1 || month > 12 || day < 1 || day > 31)
        return -1;
    int days = (year - 1970) * 365 + (year - 1969) / 4 + before[month - 1] + day - 1;
    if (month > 2 && year % 4 == 0) days++;
#if FAULT == 32
    return days * 86400;
#else
    return (int64_t)days * 86400;
#endif
}
