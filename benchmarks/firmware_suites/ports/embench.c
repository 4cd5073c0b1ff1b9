/* One repetition of an Embench program, which is included so that its static body can be called. */
#include PROGRAM
#include <stdio.h>

int main(void) {
  initialise_benchmark();
  int result = benchmark_body(1, 1);
  printf("result %d, verified %d\n", result, verify_benchmark(result));
  return 0;
}
