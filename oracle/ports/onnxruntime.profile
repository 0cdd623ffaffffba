# These lines follow those of onnx.profile.
elements 16777216

# The CPU provider has no kernels for these.
dtypes -bf16 -f4e2m1
ops -expm1 -log1p
lacks erf tan sinh cosh asin acos atan asinh acosh atanh atan2 gelu f64
lacks conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d f64
lacks avgpool1d avgpool2d avgpool3d f64
lacks resize bool i16 i64 u16 u32 u64 f64
lacks pow u64
lacks bitcast f8e4m3 f8e5m2 f8e8m0
lacks relu i16 i64
lacks maximum minimum pad i16 u16
lacks where bool i16 u16 u64
lacks sum prod max min cumsum cumprod cummax argmax argmin sort topk u32 u64

# ONNX leaves these open.
unspecified nan max min maximum minimum relu sign cummax argmax argmin sort topk
unspecified nan maxpool1d maxpool2d maxpool3d
unspecified overflow sum prod pow integers

# It computes f16 in f32 and drops the casts between such nodes. Its optimisers move scales about.
freedoms +wide-intermediates +reassociate +reciprocal

# These are polynomials with an absolute error.
budget all 8
budget sigmoid 8 2e-7
budget tanh 8 1e-37
budget sin 8 1e-15
budget cos 8 1e-15
