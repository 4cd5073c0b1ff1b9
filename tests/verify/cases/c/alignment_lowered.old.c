// verdict: unknown
// reason: alignment of @v
_Alignas(64) char v[64];
