assay-profile 1
elements 16777216
dtypes +f8e4m3 +f8e5m2 +f8e8m0 +f4e2m1 +i4 +u4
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

# The simplifier regroups constants and quotients, and multiplies by a divisor's reciprocal.
freedoms +reassociate +reciprocal
# The option xla_allow_excess_precision is on by default.
freedoms +wide-intermediates
# JAX documents that some devices flush subnormals, and the CPU is one.
freedoms +flush-subnormals
unspecified subnormal sort topk   # they compare equal to zero, and are then moved as they are
# A reduction of StableHLO has its operand's dtype, and jax.nn's layers are formulas in that dtype.
freedoms +narrow-accumulator +stepwise
