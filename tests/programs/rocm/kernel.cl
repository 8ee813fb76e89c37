kernel void twice(global int *values) { values[__builtin_amdgcn_workitem_id_x()] *= 2; }
