// The fast step's CUDA kernels. `step.Ops` says what each computes.
//
// `real` (float or double), ROWS and FEW_ROWS are defined before this text is compiled. All arrays
// are C-contiguous. No thread reads what another writes and nothing is atomic, so every run gives
// the same bits, and the same source can be tested on a CPU as a plain loop over the threads.

typedef long long index_t;  // a wide layer can have more than 2^31 weights

__device__ index_t thread_index() { return (index_t)blockIdx.x * blockDim.x + threadIdx.x; }

// The gradient of bias j: the sum of column j of dy, which is n by width.
__device__ real column_sum(const real* dy, int n, int width, index_t j) {
    real sum = 0;
#pragma unroll 8
    for (index_t i = 0; i < n; i++) sum += dy[i * width + j];
    return sum;
}

// One thread per element. b may be null.
extern "C" __global__ void bias_relu(const real* z, const real* b, real* h, int n, int width) {
    index_t i = thread_index();
    if (i >= (index_t)n * width) return;
    real value = z[i] + (b ? b[i % width] : 0);
    h[i] = value < 0 ? 0 : value;  // lets NaN through, so that divergence shows
}

// One thread per example, with its ROWS logits in registers.
extern "C" __global__ void loss_gradient(real* z, const real* b, const real* __restrict__ onehot,
                                         real* __restrict__ dz, int n) {
    index_t i = thread_index();
    if (i >= n) return;
    real p[ROWS], total = 0;
    for (int c = 0; c < ROWS; c++) p[c] = z[i * ROWS + c] + (b ? b[c] : 0);
    real largest = p[0];
    for (int c = 0; c < ROWS; c++) {
        z[i * ROWS + c] = p[c];
        largest = p[c] > largest ? p[c] : largest;
    }
    for (int c = 0; c < ROWS; c++) {
        p[c] = exp(p[c] - largest);
        total += p[c];
    }
    for (int c = 0; c < ROWS; c++) dz[i * ROWS + c] = (p[c] / total - onehot[i * ROWS + c]) / n;
}

// One thread per element.
extern "C" __global__ void relu_backward(real* dz, const real* h, index_t size) {
    index_t i = thread_index();
    if (i < size && !(h[i] > 0)) dz[i] = 0;
}

// The backward pass and SGD step of a layer with few ROWS, such as a head, and of the ReLU before
// it. Thread j owns column j of W, h and dz. The first ROWS threads also take one bias each.
extern "C" __global__ void short_backward(const real* __restrict__ dy, const real* __restrict__ h,
                                          real* W, real* b, real* __restrict__ dz, int n,
                                          int width, real lr) {
    if (ROWS > FEW_ROWS) return;  // not used then, and unrolling it would take the compiler long
    index_t j = thread_index();
    if (b && j < ROWS) b[j] -= lr * column_sum(dy, n, ROWS, j);
    if (j >= width) return;
    real w[ROWS], dw[ROWS];
    for (int c = 0; c < ROWS; c++) {
        w[c] = W[(index_t)c * width + j];
        dw[c] = 0;
    }
#pragma unroll 8
    for (index_t i = 0; i < n; i++) {
        real activation = h[i * width + j], dh = 0;
        for (int c = 0; c < ROWS; c++) {
            dh += dy[i * ROWS + c] * w[c];
            dw[c] += dy[i * ROWS + c] * activation;
        }
        dz[i * width + j] = activation > 0 ? dh : 0;
    }
    for (int c = 0; c < ROWS; c++) W[(index_t)c * width + j] = w[c] - lr * dw[c];
}

__device__ void adam_update(real* p, real* m, real* v, real g, real beta1, real beta2, real rate,
                            real eps) {
    real old = *p, sum = beta1 * *m + g, squares = beta2 * *v + g * g;
    *m = sum;
    *v = squares;
    *p = old - rate * sum / (sqrt(squares) + eps);
}

// One thread per weight, of `size` in all. The first `width` threads also take one bias each.
extern "C" __global__ void adam(real* W, real* b, real* mW, real* mb, real* vW, real* vb,
                                const real* dW, const real* dy, int n, int width, index_t size,
                                real beta1, real beta2, real rate, real eps) {
    index_t i = thread_index();
    if (i < size) adam_update(W + i, mW + i, vW + i, dW[i], beta1, beta2, rate, eps);
    if (b && i < width)
        adam_update(b + i, mb + i, vb + i, column_sum(dy, n, width, i), beta1, beta2, rate, eps);
}
