assay-profile 1
# Its rules regroup floats and drop casts between them, and it divides by way of a reciprocal.
freedoms +reassociate +reciprocal +wide-intermediates
freedoms +narrow-accumulator
# Its layers are formulas whose every step has the operand's dtype, and so has a matmul's product.
freedoms +stepwise +narrow-products
# A cast to fp8 stops at the largest value.
freedoms +saturating-casts
elements 16777216

# What it has a public call for, beyond version 1 of the protocol.
ops +rsqrt +tan +sinh +cosh +asin +acos +atan +asinh +acosh +atanh +copysign +fmod
ops +gelu +silu +softplus +log_softmax +logsumexp +rms_norm +layer_norm +attention +resize
ops +slice +take_along_axis +scatter +cumprod +cummax
ops +conv1d +conv3d +conv_transpose1d +conv_transpose2d +conv_transpose3d
ops +maxpool1d +maxpool3d +avgpool1d +avgpool3d
dtypes +f8e4m3 +f8e5m2
forms +matmul-dtype +uneven-padding +integer-pow +layouts

# Its generator is its own.
ops -rand -uniform -normal -randint -multinomial -shard

# These are formulas over exp2, log2 and sin, computed in the operand's dtype.
ops -cos                      # sin(pi/2 - x), whose error grows with x
lacks tanh erf sigmoid pow f16 bf16
budget all 8
budget sin 8 1e-6
budget sigmoid 1024
budget exp 1024               # exp2(x / ln 2) multiplies one rounding by the exponent
budget cosh 1024              # the mean of two of those
budget pow 2048
budget tanh 8 1e-6
budget erf 8 2e-6             # Abramowitz and Stegun 7.1.26
unspecified large sin
