# These lines follow those of ggml.profile.

# Vulkan need not keep subnormals, the sign of a zero, infinities or NaN.
freedoms +flush-subnormals +any-zero-sign +finite-only
# Matrix kernels load their tiles as f16, which has the 11 bits of tf32.
freedoms +matmul-tf32
ops -expm1 -maxpool1d -avgpool1d

# What Vulkan requires of a driver.
budget div 2.5
budget sqrt 5
budget exp 181           # 3 + 2 |x|
budget sigmoid 185 3e-39
budget log 3 4.8e-7
budget sin 5 4.9e-4
budget cos 5 4.9e-4
unspecified large sin cos
budget tanh 5 4e-7       # 1 - 2 / (exp(2 x) + 1)
