#include "step.h"
kernel void step_up(global int *x) {
  int i = get_global_id(0);
  x[i] = N + STEP * i;
}
