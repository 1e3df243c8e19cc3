namespace at { struct Tensor {}; }

float scale(float width) { return rsqrtf(width); }  // hip-differs: 1.f / sqrtf(x)
void check(bool ok) { AT_CHECK(ok); }  // torch-removed: TORCH_CHECK
at::UnheardOf make();  // torch-removed: no at::UnheardOf
