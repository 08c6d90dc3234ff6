typedef struct { int bias; short scale; } Settings;
constant int weights[4] = {1, 2, 3, 4};

kernel void sums(global const int *in, global int *out, global int *total, Settings settings) {
    local int shared[4];
    size_t lane = get_local_id(0);
    shared[lane] = in[get_global_id(0)] * weights[lane];
    barrier(CLK_LOCAL_MEM_FENCE);
    int sum = settings.bias;
    __attribute__((opencl_unroll_hint(1)))
    for (size_t at = 0; at <= lane; at++) sum += shared[at];
    out[get_global_id(0)] = max(sum * settings.scale, 0);
    atomic_add(total, sum);
}
