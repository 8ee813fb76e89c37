// Waits until words[0] is `turn`, and then stores a marked number for each work-item.
kernel void spin(volatile global int *words, int turn) {
  volatile local int shared[128];
  volatile int own = 500 + __builtin_amdgcn_workitem_id_x();
  shared[own - 500] = own + 1000;
  while (words[0] != turn) {}
  words[64 + __builtin_amdgcn_workitem_id_x()] = own + shared[__builtin_amdgcn_workitem_id_x()];
}
