/* The number of buckets comes from the command line, so only a profile can say what it usually is. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) unsigned count_first(unsigned keys, unsigned buckets) {
    unsigned count = 0;
    for (unsigned key = 0; key < keys; key++)
        count += key * 2654435761u % buckets == 0;
    return count;
}

int main(int argc, char **argv) {
    if (argc != 2 || atoi(argv[1]) <= 0)
        return 1;
    printf("%u\n", count_first(1000000, atoi(argv[1])));
}
