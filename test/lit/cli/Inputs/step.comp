#version 450
#include "step.h"
layout(binding = 0) buffer X { int x[]; };
void main() { x[gl_WorkGroupID.x] = N + STEP * int(gl_WorkGroupID.x); }
