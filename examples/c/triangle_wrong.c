/* The triangle program of the MAEST paper, with three faults planted. */

typedef enum { NOT_A_TRIANGLE, SCALENE, ISOSCELES, EQUILATERAL } shape;

int is_triangle(int a, int b, int c) {
    if (a <= 0 || b <= 0 || c <= 0) return 0;
    /* Faults: a flat triangle gets through, and the sum may overflow. */
    return a + b >= c && a > b - c && b > a - c;
}

shape classify(int a, int b, int c) {
    if (!is_triangle(a, b, c)) return NOT_A_TRIANGLE;
    if (a == b && b == c) return EQUILATERAL;
    /* Fault: a == c is forgotten. */
    if (a == b || b == c) return ISOSCELES;
    return SCALENE;
}
