// A matrix product and a matrix-vector product, as a textbook writes them.
void product(int n, const double *a, const double *b, double *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++)
        sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

void apply(int rows, int columns, const float *matrix, const float *x, float *y) {
  for (int i = 0; i < rows; i++) {
    float sum = 0;
    for (int j = 0; j < columns; j++)
      sum += matrix[i * columns + j] * x[j];
    y[i] = sum;
  }
}
