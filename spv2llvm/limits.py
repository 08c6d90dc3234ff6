"""The sizes past which input is refused. docs/limits.md lists them for users."""

ID_BOUND = 4_194_303  # the specification's universal limit
NESTING = 128  # of types, and of constant expressions
TYPE_BYTES = 1 << 40  # of one type
TYPE_TEXT = 1 << 22  # characters that spell one type, which can double with each level
CONSTANT_ELEMENTS = 1 << 22  # scalars in a constant that lists its members
VALUE_ELEMENTS = 1 << 18  # scalars in a value that has to be taken apart
INTEGER_BITS = 4096
VECTOR_LANES = 4096
INLINED_INSTRUCTIONS = 2_000_000  # in one function, once its calls are inlined
GROUP_SIZE = 1 << 16  # invocations in a work-group
CHECKED_GROUPS = 1 << 26  # in a launch with the checker
SCRATCH_BYTES = 1 << 32  # local and private memory of one work-group
PRINTED_BYTES = 1 << 28  # of printf arguments that one thread holds during a launch
