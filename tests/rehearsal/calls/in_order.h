/* C leaves open the order in which arguments are evaluated. These macros fix it, left to right. */
#pragma once

#define UNPACK(...) __VA_ARGS__
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define JOIN_EXPANDED(a, b) a##b

/* clang-format off */
#define COUNT_ARGUMENTS(...) TWENTY_FIFTH(__VA_ARGS__, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, \
                                          13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define TWENTY_FIFTH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, ...) y

/* NOLINTNEXTLINE(bugprone-macro-parentheses): declares a variable */
#define DRAW(name, a) __auto_type name = (step_argument(), a)
#define DRAW_1(f, drawn, a) DRAW(a1, a); if (step_begin()) step_end(f(UNPACK drawn a1))
#define DRAW_2(f, drawn, a, ...) DRAW(a2, a); DRAW_1(f, (UNPACK drawn a2,), __VA_ARGS__)
#define DRAW_3(f, drawn, a, ...) DRAW(a3, a); DRAW_2(f, (UNPACK drawn a3,), __VA_ARGS__)
#define DRAW_4(f, drawn, a, ...) DRAW(a4, a); DRAW_3(f, (UNPACK drawn a4,), __VA_ARGS__)
#define DRAW_5(f, drawn, a, ...) DRAW(a5, a); DRAW_4(f, (UNPACK drawn a5,), __VA_ARGS__)
#define DRAW_6(f, drawn, a, ...) DRAW(a6, a); DRAW_5(f, (UNPACK drawn a6,), __VA_ARGS__)
#define DRAW_7(f, drawn, a, ...) DRAW(a7, a); DRAW_6(f, (UNPACK drawn a7,), __VA_ARGS__)
#define DRAW_8(f, drawn, a, ...) DRAW(a8, a); DRAW_7(f, (UNPACK drawn a8,), __VA_ARGS__)
#define DRAW_9(f, drawn, a, ...) DRAW(a9, a); DRAW_8(f, (UNPACK drawn a9,), __VA_ARGS__)
#define DRAW_10(f, drawn, a, ...) DRAW(a10, a); DRAW_9(f, (UNPACK drawn a10,), __VA_ARGS__)
#define DRAW_11(f, drawn, a, ...) DRAW(a11, a); DRAW_10(f, (UNPACK drawn a11,), __VA_ARGS__)
#define DRAW_12(f, drawn, a, ...) DRAW(a12, a); DRAW_11(f, (UNPACK drawn a12,), __VA_ARGS__)
#define DRAW_13(f, drawn, a, ...) DRAW(a13, a); DRAW_12(f, (UNPACK drawn a13,), __VA_ARGS__)
#define DRAW_14(f, drawn, a, ...) DRAW(a14, a); DRAW_13(f, (UNPACK drawn a14,), __VA_ARGS__)
#define DRAW_15(f, drawn, a, ...) DRAW(a15, a); DRAW_14(f, (UNPACK drawn a15,), __VA_ARGS__)
#define DRAW_16(f, drawn, a, ...) DRAW(a16, a); DRAW_15(f, (UNPACK drawn a16,), __VA_ARGS__)
#define DRAW_17(f, drawn, a, ...) DRAW(a17, a); DRAW_16(f, (UNPACK drawn a17,), __VA_ARGS__)
#define DRAW_18(f, drawn, a, ...) DRAW(a18, a); DRAW_17(f, (UNPACK drawn a18,), __VA_ARGS__)
#define DRAW_19(f, drawn, a, ...) DRAW(a19, a); DRAW_18(f, (UNPACK drawn a19,), __VA_ARGS__)
#define DRAW_20(f, drawn, a, ...) DRAW(a20, a); DRAW_19(f, (UNPACK drawn a20,), __VA_ARGS__)
#define DRAW_21(f, drawn, a, ...) DRAW(a21, a); DRAW_20(f, (UNPACK drawn a21,), __VA_ARGS__)
#define DRAW_22(f, drawn, a, ...) DRAW(a22, a); DRAW_21(f, (UNPACK drawn a22,), __VA_ARGS__)
#define DRAW_23(f, drawn, a, ...) DRAW(a23, a); DRAW_22(f, (UNPACK drawn a23,), __VA_ARGS__)
#define DRAW_24(f, drawn, a, ...) DRAW(a24, a); DRAW_23(f, (UNPACK drawn a24,), __VA_ARGS__)
/* clang-format on */
