"""The triangle program of the MAEST paper, with two faults planted."""


def is_triangle(a: int, b: int, c: int) -> bool:
    """Whether three lengths can be the sides of a triangle.

    >>> is_triangle(3, 4, 5)
    True
    >>> is_triangle(1, 2, 3)
    False
    """
    if a <= 0 or b <= 0 or c <= 0:
        return False
    # Fault: a flat triangle, where a + b == c, gets through.
    return a + b >= c and a + c > b and b + c > a


def classify(a: int, b: int, c: int) -> str:
    """Names the triangle that has these sides.

    >>> classify(3, 3, 3)
    'equilateral'
    >>> classify(3, 4, 5)
    'scalene'
    >>> classify(1, 2, 3)
    'not a triangle'
    """
    if not is_triangle(a, b, c):
        return "not a triangle"
    # Fault: no branch is taken when only a == c.
    if a == b and b == c:
        kind = "equilateral"
    elif a == b or b == c:
        kind = "isosceles"
    elif a != c:
        kind = "scalene"
    return kind
