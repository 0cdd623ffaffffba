assay-profile 1
# The graphs that `assay export` can write.
dtypes +f8e4m3 +f8e5m2 +f8e8m0 +f4e2m1 +i4 +u4
forms saturate matmul-dtype uneven-padding integer-pow
ops +rsqrt +expm1 +log1p +tan +sinh +cosh +asin +acos +atan +asinh +acosh +atanh +atan2
ops +copysign +fmod +gelu +silu +softplus +log_softmax +logsumexp +rms_norm +layer_norm +attention
ops +quantize +dequantize +resize +slice +dynamic_slice +take_along_axis +scatter +cumprod +cummax
ops +conv1d +conv3d +conv_transpose1d +conv_transpose2d +conv_transpose3d
ops +maxpool1d +maxpool3d +avgpool1d +avgpool3d
ops -erfc -assign -grad -rand -uniform -normal -randint -multinomial
lacks conv1d conv2d conv3d i16 i32 i64 u16 u32 u64
lacks conv_transpose1d conv_transpose2d conv_transpose3d integers
lacks maxpool1d maxpool2d maxpool3d i64 u64
lacks attention f64
