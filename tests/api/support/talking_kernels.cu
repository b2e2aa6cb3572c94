#include "talking_kernels.h"

#include <assert.h>
#include <stdio.h>

KERNEL say(int number)
{
    printf("kernel %d\n", number);
}

KERNEL say_and_fail(int number)
{
    printf("kernel %d\n", number);
    assert(number < 0);
}

KERNEL count_aloud(int lines, int width)
{
    for (int i = 0; i < lines; i++)
        printf("%*d\n", width - 1, i);
}
