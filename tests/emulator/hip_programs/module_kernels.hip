// The GPU code that modules.hip loads. It needs no header, and so compiles at once.
#define KERNEL extern "C" __attribute__((global))
#define THREAD (__builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x())

__attribute__((device)) int table[3] = {4, 5, 6};
__attribute__((managed)) int launches = 10;

// The small argument leaves a gap before the next.
KERNEL __attribute__((amdgpu_flat_work_group_size(1, 64))) void fill(char step, int* out,
                                                                     long base) {
  out[THREAD] = base + step * THREAD;  // the store
}

KERNEL void count() { launches += table[1]; }
