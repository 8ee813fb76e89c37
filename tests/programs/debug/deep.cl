// Kernels for the debugger, with no runtime.
#define APART __attribute__((noinline))

typedef struct { int id; float weights[3]; } Cell;

APART int inner(int value) {
  int doubled = value * 2; /* inner */
  return doubled ^ 1;
}

APART int middle(const Cell *cell, int depth) {
  int sum = cell->id + depth;
  int more = inner(sum); /* calls inner */
  return sum * more;
}

APART int outer(int id) {
  Cell cell __attribute__((aligned(64))) = {id, {0.5f, 1.5f, id}};
  int result = middle(&cell, 3); /* calls middle */
  return result + id;
}

kernel void deep(global int *out, int n) {
  local int zebra[128];
  local int apple[128];
  int i = get_global_id(0); /* first */
  int t = get_local_id(0);
  float4 corner = (float4)(1, 2, 3, i);
  zebra[t] = i + n; /* fills */
  apple[t] = 1000 + i;
  barrier(CLK_LOCAL_MEM_FENCE); /* barrier */
  int result = zebra[127 - t] + apple[t ^ 1]; /* reads */
  if (i % 2)
    result = outer(i); /* odd */
  out[i] = result + corner.w; /* joined */
}

kernel void wild(global int *out, int n) {
  int i = get_global_id(0);
  out[i == 70 ? n : i] = i; /* stray */
}
