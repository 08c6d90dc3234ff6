// conda-forge's clang has no hlsl.h, so these name what the tests use.
using namespace hlsl;
typedef unsigned int uint;
typedef vector<uint, 3> uint3;
typedef vector<float, 3> float3;
typedef vector<float, 4> float4;
