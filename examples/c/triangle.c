/* The triangle program of the MAEST paper. */

typedef enum { NOT_A_TRIANGLE, SCALENE, ISOSCELES, EQUILATERAL } shape;

int is_triangle(int a, int b, int c) {
    if (a <= 0 || b <= 0 || c <= 0) return 0;
    return a > c - b && a > b - c && b > a - c;
}

shape classify(int a, int b, int c) {
    if (!is_triangle(a, b, c)) return NOT_A_TRIANGLE;
    if (a == b && b == c) return EQUILATERAL;
    if (a == b || b == c || a == c) return ISOSCELES;
    return SCALENE;
}
