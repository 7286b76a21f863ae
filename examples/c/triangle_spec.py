"""Python functions as the references of the C ones."""

NOT_A_TRIANGLE, SCALENE, ISOSCELES, EQUILATERAL = range(4)


def is_triangle(a, b, c):
    short, middle, long = sorted((a, b, c))
    return short > 0 and short + middle > long


def classify(a, b, c):
    if not is_triangle(a, b, c):
        return NOT_A_TRIANGLE
    return {1: EQUILATERAL, 2: ISOSCELES, 3: SCALENE}[len({a, b, c})]


SPEC = {"is_triangle": {"reference": is_triangle}, "classify": {"reference": classify}}
