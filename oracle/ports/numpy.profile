assay-profile 1
dtypes -bf16   # not NumPy's own
dtypes +f8e4m3 +f8e5m2 +f8e8m0 +f4e2m1 +i4 +u4   # ml_dtypes holds these, and they need no arithmetic
ops -assign -grad -rand -uniform -normal -randint -multinomial
ops +rsqrt +expm1 +log1p +tan +sinh +cosh +asin +acos +atan +asinh +acosh +atanh +erfc +atan2
ops +copysign +fmod +gelu +silu +softplus +log_softmax +logsumexp +rms_norm +layer_norm +attention
ops +quantize +dequantize +resize +slice +dynamic_slice +take_along_axis +scatter +cumprod +cummax
ops +conv1d +conv3d +conv_transpose1d +conv_transpose2d +conv_transpose3d
ops +maxpool1d +maxpool3d +avgpool1d +avgpool3d
forms +saturate +matmul-dtype +uneven-padding +integer-pow +layouts
elements 16777216
