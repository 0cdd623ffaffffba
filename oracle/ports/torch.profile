assay-profile 1
elements 16777216

# PyTorch documents that these have only a few ops.
dtypes -u16 -u32 -u64
dtypes +f8e4m3 +f8e5m2
ops +rsqrt +expm1 +log1p +tan +sinh +cosh +asin +acos +atan +asinh +acosh +atanh +erfc +atan2
ops +copysign +fmod +gelu +silu +softplus +log_softmax +logsumexp +rms_norm +layer_norm +attention
ops +resize +slice +dynamic_slice +take_along_axis +scatter +cumprod +cummax
ops +conv1d +conv3d +conv_transpose1d +conv_transpose2d +conv_transpose3d
ops +maxpool1d +maxpool3d +avgpool1d +avgpool3d
forms +matmul-dtype +uneven-padding +integer-pow +layouts
# Its random generator is its own.
ops -rand -uniform -normal -randint -multinomial
traps division

# The CPU has no kernels for these.
lacks conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d i8 i16 i32 u8
lacks maxpool1d integers
lacks avgpool3d f16 bf16
lacks resize bool signed
lacks flip resize scatter take_along_axis f8e4m3 f8e5m2

# A cast to f8e4m3 stops at the largest value.
freedoms +saturating-casts
# sign is (x > 0) - (x < 0).
unspecified nan sign
# The CPU takes its roots from MKL's vector functions, which promise 1 ULP.
budget sqrt 1
# It is 1 / (1 + exp(-x)), which is 0 once the exponential overflows.
budget sigmoid 5 3e-39
# topk gives equal elements in any order, and the two zeros are equal.
unspecified minus-zero topk
