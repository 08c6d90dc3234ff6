#include "step.h"
RWStructuredBuffer<int> x : register(u0);
[numthreads(1, 1, 1)]
void Step(uint3 id : SV_DispatchThreadID) { x[id.x] = N + STEP * id.x; }
