assay-profile 1
elements 16777216
dtypes +f8e4m3 +f8e5m2
forms +matmul-dtype +uneven-padding +integer-pow
ops +rsqrt +expm1 +log1p +tan +sinh +cosh +asin +acos +atan +asinh +acosh +atanh +erfc +atan2
ops +copysign +fmod +gelu +silu +softplus +log_softmax +logsumexp +rms_norm +layer_norm +attention
ops +resize +slice +dynamic_slice +take_along_axis +scatter +cumprod +cummax
ops +conv1d +conv3d +conv_transpose1d +conv_transpose2d +conv_transpose3d
ops +maxpool1d +maxpool3d +avgpool1d +avgpool3d
# Its generator is its own, and the port uses one device.
ops -rand -uniform -normal -randint -multinomial -copy -shard
# Its softmax is in f32, whatever the operands are.
lacks attention f64
# It asks for a product of f16 into f32, and says that the CPU has none.
lacks attention f16
traps division
# Its own executables have no C library, and it has no polynomials for these in f64.
lacks fmod sin cos tan tanh asin acos atan atan2 gelu f64
# It does not import the algorithm that JAX asks of these products.
lacks attention bf16

# The runtime sets the processor to flush subnormals.
freedoms +flush-subnormals
unspecified subnormal sort topk
# It widens bf16 to f32 around whole chains of ops.
freedoms +wide-intermediates
# These are short polynomials.
budget atan 48
budget atan2 48
budget asin 48
budget acos 48

# A reduction of StableHLO has its operand's dtype, and jax.nn's layers are formulas in that dtype.
freedoms +narrow-accumulator +stepwise +narrow-products
