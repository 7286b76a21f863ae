/* String utilities. Strings are terminated and never NULL.
   Functions that return a new string return NULL when memory runs out. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A new string holding at most the first n characters of s. */
char *text_prefix(const char *s, size_t n) {
    size_t len = strlen(s);
    if (len > n) len = n;
#if FAULT == 1
    char *out = malloc(len);
#else
    char *out = malloc(len + 1);
#endif
    if (!out) return NULL;
    memcpy(out, s, len);
    out[len] = '\0';
    return out;
}

/* Remove trailing white space in place and return the new length. */
size_t text_trim_end(char *s) {
    size_t len = strlen(s);
#if FAULT == 2
    while (isspace((unsigned char)s[len - 1])) len--;
#else
    while (len > 0 && isspace((unsigned char)s[len - 1])) len--;
#endif
    s[len] = '\0';
    return len;
}

/* A new string with quotes, backslashes and control characters escaped. */
char *text_escape(const char *s) {
    size_t size = 1;
    for (const unsigned char *p = (const unsigned char *)s; *p; p++) {
#if FAULT == 3
        if (*p < 0x20) size += 4;
#else
        if (*p < 0x20 || *p == 0x7f) size += 4;
#endif
        else size += (*p == '"' || *p == '\\') ? 2 : 1;
    }
    char *out = malloc(size), *w = out;
    if (!out) return NULL;
    for (; *s; s++) {
        unsigned char c = (unsigned char)*s;
        if (c < 0x20 || c == 0x7f) {
            w += sprintf(w, "\\%03o", c);
            continue;
        }
        if (c == '"' || c == '\\') *w++ = '\\';
        *w++ = *s;
    }
    *w = '\0';
    return out;
}

/* Whether the first word of s is "yes" or "true", in any case. */
int text_is_true(const char *s) {
    char word[16];
    size_t n = 0;
#if FAULT == 4
    for (; isalpha((unsigned char)s[n]) && n < sizeof word; n++)
#else
    for (; isalpha((unsigned char)s[n]) && n < sizeof word - 1; n++)
#endif
        word[n] = (char)tolower((unsigned char)s[n]);
    word[n] = '\0';
    return strcmp(word, "yes") == 0 || strcmp(word, "true") == 0;
}

/* The length of the host name in an http address, or 0 for any other string. */
size_t text_host_length(const char *url) {
    if (strncmp(url, "http://", 7) != 0) return 0;
    const char *host = url + 7, *end = strchr(host, '/');
#if FAULT == 5
    if (*host == '\0') return 0;
#else
    if (!end) end = host + strlen(host);
#endif
    if (end[-1] == '.') end--;
    return (size_t)(end - host);
}

/* The number of characters in s, where a backslash and what follows count as one. */
size_t text_unescaped_length(const char *s) {
    size_t n = 0;
    for (; *s; s++, n++) {
#if FAULT == 6
        if (*s == '\\') s++;
#else
        if (*s == '\\' && s[1]) s++;
#endif
    }
    return n;
}

/* The number in the first ten characters of s, or 0 if there is none. */
long long text_leading_number(const char *s) {
    char field[11];
#if FAULT == 7
    strncpy(field, s, sizeof field);
#else
    strncpy(field, s, sizeof field - 1);
    field[sizeof field - 1] = '\0';
#endif
    size_t len = strlen(field);
    while (len > 0 && field[len - 1] == ' ') field[--len] = '\0';
    return strtoll(field, NULL, 10);
}

/* A hash of s for use in tables. */
unsigned text_hash(const char *s) {
#if FAULT == 8
    int h = 5381;
#else
    unsigned h = 5381;
#endif
    while (*s) h = h * 33 + (unsigned char)*s++;
    return h;
}
