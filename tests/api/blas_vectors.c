/* cuBLAS's level 1, against plain loops. */
#include <math.h>

#include "blas_model.h"

enum {
    LENGTH = 301,
    STEPS = 3,
};

/* The increments of x, then of y. Routines on one vector take only those of x. */
static const int steps[STEPS][2] = {{1, 1}, {2, -3}, {3, 2}};

#define X(i) (*in_vector(A, LENGTH, steps[which % STEPS][0], i))
#define Y(i) (*in_vector(B, LENGTH, steps[which % STEPS][1], i))
#define ONE_VECTOR on_device(A), steps[which % STEPS][0]
#define TWO_VECTORS ONE_VECTOR, on_device(B), steps[which % STEPS][1]
#define ONE_TYPED on_device(A), element_type(), steps[which % STEPS][0]
#define TWO_TYPED ONE_TYPED, on_device(B), element_type(), steps[which % STEPS][1]

static void scal(int which)
{
    if (is_by_type)
        CALL_ONLY(cublasScalEx, LENGTH, execution_alpha(), execution_type(), ONE_TYPED,
                  execution_type());
    else
        CALL(scal, LENGTH, scalar(ALPHA), ONE_VECTOR);
    for (int i = 0; i < LENGTH; i++)
        X(i) *= model[ALPHA];
}

static void scal_by_real(int which)
{
    CALL_AS(cublasSscal, cublasDscal, cublasCsscal, cublasZdscal, LENGTH, scalar(ALPHA),
            ONE_VECTOR);
    for (int i = 0; i < LENGTH; i++)
        X(i) *= creal(model[ALPHA]);
}

static void axpy(int which)
{
    if (is_by_type)
        CALL_ONLY(cublasAxpyEx, LENGTH, execution_alpha(), execution_type(), TWO_TYPED,
                  execution_type());
    else
        CALL(axpy, LENGTH, scalar(ALPHA), TWO_VECTORS);
    for (int i = 0; i < LENGTH; i++)
        Y(i) += model[ALPHA] * X(i);
}

static void copy(int which)
{
    if (is_by_type)
        CALL_ONLY(cublasCopyEx, LENGTH, TWO_TYPED);
    else
        CALL(copy, LENGTH, TWO_VECTORS);
    for (int i = 0; i < LENGTH; i++)
        Y(i) = X(i);
}

static void swap(int which)
{
    if (is_by_type)
        CALL_ONLY(cublasSwapEx, LENGTH, TWO_TYPED);
    else
        CALL(swap, LENGTH, TWO_VECTORS);
    for (int i = 0; i < LENGTH; i++) {
        double complex x = X(i);
        X(i) = Y(i);
        Y(i) = x;
    }
}

static void vectors_are_scaled_added_copied_and_swapped(void **state)
{
    (void)state;
    check_also_by_type(scal, STEPS);
    check_in(SINGLE_COMPLEX, DOUBLE_COMPLEX, scal_by_real, STEPS);
    check_also_by_type(axpy, STEPS);
    check_also_by_type(copy, STEPS);
    check_also_by_type(swap, STEPS);
}

static void transform(int which, const double complex h[2][2])
{
    for (int i = 0; i < LENGTH; i++) {
        double complex x = X(i), y = Y(i);
        X(i) = h[0][0] * x + h[0][1] * y;
        Y(i) = h[1][0] * x + h[1][1] * y;
    }
}

static void rot(int which)
{
    bool has_real_sine = which % 2;
    if (is_by_type)
        CALL_ONLY(cublasRotEx, LENGTH, TWO_TYPED, scalar(ALPHA), scalar(BETA),
                  has_real_sine ? real_type() : element_type(), execution_type());
    else if (has_real_sine)
        CALL_AS(cublasSrot, cublasDrot, cublasCsrot, cublasZdrot, LENGTH, TWO_VECTORS,
                scalar(ALPHA), scalar(BETA));
    else
        CALL(rot, LENGTH, TWO_VECTORS, scalar(ALPHA), scalar(BETA));
    double complex c = creal(model[ALPHA]), s = has_real_sine ? creal(model[BETA]) : model[BETA];
    transform(which, (const double complex[2][2]){{c, s}, {-conj(s), c}});
}

/* Places for scalars that a call changes. The last is the first of five. */
enum {
    FIRST = 2,
    SECOND,
    THIRD,
    FOURTH,
    PARAMETERS
};

/* The first parameter says which of the others count. */
static void rotm(int which)
{
    int flag = which - 2;
    const double complex parameters[] = {flag, 2, 3, -2, 4};
    const double complex matrices[4][2][2] = {
        {{1, 0}, {0, 1}}, {{2, -2}, {3, 4}}, {{1, -2}, {3, 1}}, {{2, 1}, {-1, 4}}};
    for (int i = 0; i < 5; i++)
        model[PARAMETERS + i] = parameters[i];
    if (is_by_type)
        CALL_ONLY(cublasRotmEx, LENGTH, TWO_TYPED, scalar(PARAMETERS), element_type(),
                  execution_type());
    else if (precision == SINGLE)
        CALL_ONLY(cublasSrotm, LENGTH, TWO_VECTORS, scalar(PARAMETERS));
    else
        CALL_ONLY(cublasDrotm, LENGTH, TWO_VECTORS, scalar(PARAMETERS));
    transform(which, matrices[which]);
}

static void check_real(void (*check)(int which), int cases)
{
    check_in(SINGLE, DOUBLE, check, cases);
    is_by_type = true;
    check_in(SINGLE, DOUBLE, check, cases);
    check_in(HALF, BFLOAT, check, cases);
    is_by_type = false;
}

static void vectors_are_rotated(void **state)
{
    (void)state;
    check_also_by_type(rot, 2 * STEPS);
    check_real(rotm, 4);
}

static void rotg(int which)
{
    double complex a = model[FIRST] = (which ? 4 : 3) + is_complex() * I;
    double complex b = model[SECOND] = (which ? -3 : 4) + is_complex() * 2 * I;
    model[THIRD] = 0;
    if (is_by_type)
        MAKE_CALL(cublasRotgEx(blas, scalar(FIRST), scalar(SECOND), element_type(), scalar(THIRD),
                               scalar(FOURTH), element_type(), execution_type()));
    else
        CALL_NARROW(rotg, scalar(FIRST), scalar(SECOND), scalar(THIRD), scalar(FOURTH));
    double norm = hypot(cabs(a), cabs(b)), cosine = cabs(a) / norm;
    double complex direction = a / cabs(a), sine = direction * conj(b) / norm;
    expect_scalar(FIRST, direction * norm);
    expect_scalar(SECOND, is_complex() ? b : cabs(a) > cabs(b) ? sine : 1 / cosine);
    expect_scalar(THIRD, cosine);
    expect_scalar(FOURTH, sine);
}

/* With weights of 2 and 3, it turns (4, 1) or (1, 4) onto the first axis. */
static void rotmg(int which)
{
    double d1 = 2, d2 = 3, x = which ? 1 : 4, y = 5 - x;
    model[FIRST] = d1, model[SECOND] = d2, model[THIRD] = x, model[FOURTH] = y;
    cudaDataType type = element_type();
    void *at[] = {scalar(FIRST), scalar(SECOND), scalar(THIRD), scalar(FOURTH), scalar(PARAMETERS)};
    MAKE_CALL(is_by_type ? cublasRotmgEx(blas, at[0], type, at[1], type, at[2], type, at[3], type,
                                         at[4], type, execution_type())
              : precision == SINGLE ? cublasSrotmg(blas, at[0], at[1], at[2], at[3], at[4])
                                    : cublasDrotmg(blas, at[0], at[1], at[2], at[3], at[4]));
    double p = which ? d1 * x / (d2 * y) : d2 * y / (d1 * x), q = which ? x / y : y / x;
    expect_scalar(FIRST, (which ? d2 : d1) / (1 + p * q));
    expect_scalar(SECOND, (which ? d1 : d2) / (1 + p * q));
    expect_scalar(THIRD, (which ? y : x) * (1 + p * q));
    expect_scalar(PARAMETERS, which);
    expect_scalar(PARAMETERS + (which ? 1 : 3), p);
    expect_scalar(PARAMETERS + (which ? 4 : 2), which ? q : -q);
    /* The flag says that these do not count. */
    accept_from_device(PARAMETERS + (which ? 2 : 1), 1);
    accept_from_device(PARAMETERS + (which ? 3 : 4), 1);
}

static void rotations_are_made_on_the_host_or_the_device(void **state)
{
    (void)state;
    check_real(rotg, 2);
    check_in(SINGLE_COMPLEX, DOUBLE_COMPLEX, rotg, 2);
    check_real(rotmg, 2);
}

static void dot(int which)
{
    void *out = result();
    bool conjugates = which >= STEPS;
    if (is_by_type && conjugates)
        CALL_ONLY(cublasDotcEx, LENGTH, TWO_TYPED, out, element_type(), execution_type());
    else if (is_by_type)
        CALL_ONLY(cublasDotEx, LENGTH, TWO_TYPED, out, element_type(), execution_type());
    else if (conjugates)
        CALL_HERMITIAN(dot, dotc, LENGTH, TWO_VECTORS, out);
    else
        CALL_HERMITIAN(dot, dotu, LENGTH, TWO_VECTORS, out);
    double complex sum = 0;
    for (int i = 0; i < LENGTH; i++)
        sum += (conjugates ? conj(X(i)) : X(i)) * Y(i);
    assert_computed(is_near(element_result(), sum), true);
}

static double magnitude(double complex value)
{
    return fabs(creal(value)) + fabs(cimag(value));
}

/* The last case of each is an empty vector. */
static int length_for(int which)
{
    return which < STEPS ? LENGTH : 0;
}

static void nrm2(int which)
{
    void *out = result();
    if (is_by_type)
        CALL_ONLY(cublasNrm2Ex, length_for(which), ONE_TYPED, out, real_type(),
                  real_execution_type());
    else
        CALL_AS(cublasSnrm2, cublasDnrm2, cublasScnrm2, cublasDznrm2, length_for(which), ONE_VECTOR,
                out);
    double sum = 0;
    for (int i = 0; i < length_for(which); i++)
        sum += creal(X(i) * conj(X(i)));
    assert_computed(is_near(real_result(real_type()), sqrt(sum)), true);
}

static void asum(int which)
{
    void *out = result();
    if (is_by_type)
        CALL_ONLY(cublasAsumEx, length_for(which), ONE_TYPED, out, real_execution_type(),
                  execution_type());
    else
        CALL_AS(cublasSasum, cublasDasum, cublasScasum, cublasDzasum, length_for(which), ONE_VECTOR,
                out);
    double sum = 0;
    for (int i = 0; i < length_for(which); i++)
        sum += magnitude(X(i));
    assert_computed(real_result(real_execution_type()) == sum, true);
}

/* Counted from 1, and the first among equals. */
static int extreme(int which, double sign)
{
    int best = 0;
    for (int i = 0; i < length_for(which); i++)
        if (!best || sign * magnitude(X(i)) > sign * magnitude(X(best - 1)))
            best = i + 1;
    return best;
}

static void iamax(int which)
{
    void *out = result();
    if (is_by_type)
        CALL_ONLY(cublasIamaxEx, length_for(which), ONE_TYPED, out);
    else
        CALL_AS(cublasIsamax, cublasIdamax, cublasIcamax, cublasIzamax, length_for(which),
                ONE_VECTOR, out);
    assert_computed(whole_result(), extreme(which, 1));
}

static void iamin(int which)
{
    void *out = result();
    if (is_by_type)
        CALL_ONLY(cublasIaminEx, length_for(which), ONE_TYPED, out);
    else
        CALL_AS(cublasIsamin, cublasIdamin, cublasIcamin, cublasIzamin, length_for(which),
                ONE_VECTOR, out);
    assert_computed(whole_result(), extreme(which, -1));
}

static void reductions_give_their_results_to_the_host_or_the_device(void **state)
{
    (void)state;
    check_also_by_type(dot, 2 * STEPS);
    check_also_by_type(nrm2, STEPS + 1);
    check_also_by_type(asum, STEPS + 1);
    check_also_by_type(iamax, STEPS + 1);
    check_also_by_type(iamin, STEPS + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vectors_are_scaled_added_copied_and_swapped),
        cmocka_unit_test(vectors_are_rotated),
        cmocka_unit_test(rotations_are_made_on_the_host_or_the_device),
        cmocka_unit_test(reductions_give_their_results_to_the_host_or_the_device),
    };
    return cmocka_run_group_tests(tests, open_model, close_model);
}
