"""Writes the small random tensors that the manual's commands read, into the current folder."""

import numpy as np

M, K, N = 16, 512, 256
random = np.random.default_rng(0)

x1 = random.integers(-128, 128, (M, K), np.int8)
x2 = random.integers(-128, 128, (K, N), np.int8)
scale = random.uniform(1e-4, 1e-3, N).astype(np.float32)
tensors = {
    "x1": x1,
    "x2": x2,
    "scale": scale,
    # What a straightforward reference gives. The device's result differs from it in the last bit.
    "reference": ((x1.astype(np.int32) @ x2.astype(np.int32)).astype(np.float32) * scale).astype(np.float16),
    # For the quantizers.
    "x": random.normal(size=(M, K)).astype(np.float16),
    "x_scale": np.full(K, 32, np.float16),
    "x_offset": np.zeros(K, np.float16),
}
for name, tensor in tensors.items():
    np.save(f"{name}.npy", tensor)
print("Wrote", ", ".join(f"{name}.npy" for name in tensors))
