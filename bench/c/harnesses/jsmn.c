/* Count the tokens of a document, parse it whole, then parse it in steps. */
#include <stdint.h>
#include <stdlib.h>

#include <jsmn.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data;
    jsmn_parser parser;

    jsmn_init(&parser);
    int needed = jsmn_parse(&parser, text, size, NULL, 0);

    unsigned count = needed > 0 ? (unsigned)needed : 64;
    jsmntok_t *tokens = malloc(count * sizeof *tokens);
    if (!tokens) return 0;
    jsmn_init(&parser);
    jsmn_parse(&parser, text, size, tokens, count);
    free(tokens);

    /* Start with half the text and one token, and resume with more of each. */
    tokens = NULL;
    jsmn_init(&parser);
    for (count = 1;; count *= 2) {
        jsmntok_t *grown = realloc(tokens, count * sizeof *tokens);
        if (!grown) break;
        tokens = grown;
        if (count == 1) jsmn_parse(&parser, text, size / 2, tokens, count);
        if (jsmn_parse(&parser, text, size, tokens, count) != JSMN_ERROR_NOMEM) break;
    }
    free(tokens);
    return 0;
}
