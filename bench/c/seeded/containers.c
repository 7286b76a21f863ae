/* A vector and a queue of ints. Set each up with its init function and release
   it with its free function. The fields are private. */
#include <stdlib.h>
#include <string.h>

typedef struct { int *items; size_t count, capacity; } vec;
typedef struct node { int value; struct node *next; } node;
typedef struct { node *head, *tail; } queue;

void vec_init(vec *v) { *v = (vec){NULL, 0, 0}; }
void vec_free(vec *v) { free(v->items); vec_init(v); }

/* Insert value before index. Returns 0 if index is past the end or memory runs out. */
int vec_insert(vec *v, size_t index, int value) {
    if (index > v->count) return 0;
    if (v->count == v->capacity) {
        size_t capacity = v->capacity ? v->capacity * 2 : 4;
#if FAULT == 17
        int *items = realloc(v->items, v->capacity * sizeof *items + 4 * sizeof *items);
#else
        int *items = realloc(v->items, capacity * sizeof *items);
#endif
        if (!items) return 0;
        v->items = items;
        v->capacity = capacity;
    }
    memmove(v->items + index + 1, v->items + index, (v->count - index) * sizeof(int));
    v->items[index] = value;
    v->count++;
    return 1;
}

int vec_push(vec *v, int value) { return vec_insert(v, v->count, value); }

/* Remove the item at index, if there is one. */
void vec_remove(vec *v, size_t index) {
    if (index >= v->count) return;
#if FAULT == 18
    for (size_t i = index; i < v->count; i++) v->items[i] = v->items[i + 1];
#else
    for (size_t i = index; i + 1 < v->count; i++) v->items[i] = v->items[i + 1];
#endif
    v->count--;
}

/* Give back unused memory. */
void vec_shrink(vec *v) {
    if (v->count == 0) {
#if FAULT == 19
        free(v->items);
        v->capacity = 0;
#else
        vec_free(v);
#endif
        return;
    }
    int *items = realloc(v->items, v->count * sizeof *items);
    if (!items) return;
#if FAULT == 20
    v->items = items;
#else
    v->items = items;
    v->capacity = v->count;
#endif
}

void queue_init(queue *q) { q->head = q->tail = NULL; }

/* Add value at the back. Returns 0 if memory runs out. */
int queue_push(queue *q, int value) {
    node *n = malloc(sizeof *n);
    if (!n) return 0;
    *n = (node){value, NULL};
    if (q->tail) q->tail->next = n;
    else q->head = n;
    q->tail = n;
    return 1;
}

/* Take the front value, or return fallback if the queue is empty. */
int queue_pop(queue *q, int fallback) {
    node *n = q->head;
    if (!n) return fallback;
    int value = n->value;
#if FAULT == 21
    q->head = n->next;
#else
    q->head = n->next;
    if (!q->head) q->tail = NULL;
#endif
    free(n);
    return value;
}

/* Remove the first node that holds value. Returns whether there was one. */
int queue_remove(queue *q, int value) {
    node *before = NULL, *n = q->head;
#if FAULT == 22
    if (!n) return 0;
    for (; n->value != value; n = n->next) before = n;
#else
    for (; n && n->value != value; n = n->next) before = n;
#endif
    if (!n) return 0;
    if (before) before->next = n->next;
    else q->head = n->next;
#if FAULT == 23
    if (!q->head) q->tail = NULL;
#else
    if (q->tail == n) q->tail = before;
#endif
    free(n);
    return 1;
}

void queue_free(queue *q) {
#if FAULT == 24
    for (node *n = q->head; n; n = n->next) free(n);
#else
    for (node *n = q->head, *next; n; n = next) {
        next = n->next;
        free(n);
    }
#endif
    queue_init(q);
}
