char v[64];
