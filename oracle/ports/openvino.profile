# These lines follow those of onnx.profile.
elements 16777216

# The CPU plugin converts wider dtypes to these, and holds an i64 in 32 bits.
dtypes bool i8 u8 i32 i64 f16 f32
unspecified large all i64
lacks mul mulacc shl pow sum prod cumsum matmul conv1d conv2d conv3d i64
lacks conv_transpose1d conv_transpose2d conv_transpose3d i64

# It does not import these.
ops -expm1 -log1p -cumprod
lacks bitcast floats
lacks resize bool

# ONNX leaves these open.
unspecified nan max min maximum minimum relu sign cummax argmax argmin sort topk
unspecified nan maxpool1d maxpool2d maxpool3d
unspecified overflow sum prod pow integers

# It computes f16 in f32. Its transformations fold scales together and divide by reciprocals.
freedoms +wide-intermediates +reassociate +reciprocal

# This is a polynomial with an absolute error.
budget erf 8 5e-7
