assay-profile 1
elements 16777216
forms +matmul-dtype +layouts

# Its CPU backend quantises the activations of a quantised product, and has a table for gelu.
freedoms +quantised-activations +gelu-table

ops input const arange call detach contiguous_backward cast
ops +neg +abs +relu +sign +sqrt +floor +ceil +trunc +add +sub +mul +div
ops +exp +expm1 +log +sin +cos +tanh +sigmoid +gelu +silu +softplus
ops +reshape +permute +expand +flip +contiguous +pad +shrink +slice +stack +concat +gather
ops +sum +mean +cumsum +sort +softmax +rms_norm +layer_norm +matmul +attention +dequantize
ops +conv1d +conv2d +conv3d +conv_transpose1d +conv_transpose2d +resize
ops +maxpool1d +maxpool2d +avgpool1d +avgpool2d

# It computes only on floats. It can move and cast i32, and the rest are masks and quantised weights.
dtypes f32 f16 bf16 i32 bool i8 u8 u4
lacks neg abs relu sign add sub mul sum cumsum sort matmul resize bool integers
lacks conv1d conv2d conv3d conv_transpose1d conv_transpose2d maxpool1d maxpool2d integers
lacks arange cast permute expand flip contiguous pad shrink slice stack concat gather bool i8 u8 u4

# It orders and selects with plain comparisons, and its sort is not stable.
unspecified nan relu sign sort maxpool1d maxpool2d
unspecified minus-zero sort
# Interpolation multiplies every neighbour by its weight, even one of zero.
unspecified nan infinity resize
# 1 / (1 + exp(-x)) is zero once the exponential overflows.
budget sigmoid 5 3e-39
