/* Algorithms on arrays. Each array is followed by the number of items it holds. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* Sort in ascending order. */
void array_sort(int *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        int value = items[i];
        size_t j = i;
#if FAULT == 33
        for (; items[j - 1] > value && j > 0; j--) items[j] = items[j - 1];
#else
        for (; j > 0 && items[j - 1] > value; j--) items[j] = items[j - 1];
#endif
        items[j] = value;
    }
}

/* The index of key, or -1. It may be missed unless the items are sorted. */
long array_search(const int *items, size_t count, int key) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (items[middle] < key) low = middle + 1;
        else high = middle;
    }
#if FAULT == 34
    return count > 0 && items[low] == key ? (long)low : -1;
#else
    return low < count && items[low] == key ? (long)low : -1;
#endif
}

/* Move the item at root down to its place in a max-heap. */
void array_sift_down(int *items, size_t count, size_t root) {
    while (root < count / 2) {
        size_t child = 2 * root + 1;
#if FAULT == 35
        if (items[child + 1] > items[child]) child++;
#else
        if (child + 1 < count && items[child + 1] > items[child]) child++;
#endif
        if (items[root] >= items[child]) return;
        int value = items[root];
        items[root] = items[child];
        items[child] = value;
        root = child;
    }
}

/* The median, rounded toward zero. Returns 0 if memory runs out. */
int array_median(const int *items, size_t count) {
    assert(count > 0);
    int small[32];
#if FAULT == 36
    int *copy = count <= sizeof small ? small : malloc(count * sizeof *copy);
#else
    int *copy = count <= sizeof small / sizeof *small ? small : malloc(count * sizeof *copy);
#endif
    if (!copy) return 0;
    memcpy(copy, items, count * sizeof *copy);
    array_sort(copy, count);
    int median = copy[count / 2];
#if FAULT == 37
    if (count % 2 == 0) median = (copy[count / 2 - 1] + median) / 2;
#else
    if (count % 2 == 0) median = (int)(((long long)copy[count / 2 - 1] + median) / 2);
#endif
    if (copy != small) free(copy);
    return median;
}

/* The mean of the items between low and high inclusive, or 0 if there are none. */
int array_mean_between(const int *items, size_t count, int low, int high) {
    long long sum = 0, used = 0;
    for (size_t i = 0; i < count; i++) {
        if (items[i] < low || items[i] > high) continue;
        sum += items[i];
        used++;
    }
#if FAULT == 38
    if (count == 0 || low > high) return 0;
#else
    if (used == 0) return 0;
#endif
    return (int)(sum / used);
}

/* The band of ten, from 0 to 9, that holds the most scores. 100 is in the top
   band, and scores outside 0 to 100 are skipped. */
int array_busiest_band(const int *scores, size_t count) {
    size_t bands[10] = {0};
    int best = 0;
    for (size_t i = 0; i < count; i++) {
        if (scores[i] < 0 || scores[i] > 100) continue;
#if FAULT == 39
        int band = scores[i] / 10;
#else
        int band = scores[i] == 100 ? 9 : scores[i] / 10;
#endif
        if (++bands[band] > bands[best]) best = band;
    }
    return best;
}

/* A new array of count running totals, or NULL if count is 0 or memory runs out. */
long long *array_running_totals(const int *items, size_t count) {
    if (count == 0) return NULL;
#if FAULT == 40
    long long *totals = malloc(count * sizeof *items);
#else
    long long *totals = malloc(count * sizeof *totals);
#endif
    if (!totals) return NULL;
    long long sum = 0;
    for (size_t i = 0; i < count; i++) totals[i] = sum += items[i];
    return totals;
}
